varying vec3 v_position;

void main() {
    vec4 pose = entry(0.0);
    v_position = seen(a_point.xyz, pose);
    v_colour = entry(1.0).rgb;
    gl_Position = on_screen(v_position, pose);
}
