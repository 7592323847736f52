varying vec3 v_position;

void main() {
    mat3x4 placed = pose();
    v_position = seen(a_point.xyz, placed);
    v_colour = entry(3.0).rgb;
    gl_Position = on_screen(v_position, placed);
}
