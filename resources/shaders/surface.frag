varying vec3 v_colour;
varying vec3 v_position;

void main() {
    gl_FragColor = vec4(shade(v_colour, normalize(cross(dFdx(v_position), dFdy(v_position)))), 1.0);
}
