varying vec3 v_colour;

void main() {
    if (length(gl_PointCoord - 0.5) > 0.55) discard;
    gl_FragColor = vec4(v_colour, 1.0);
}
