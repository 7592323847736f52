attribute vec4 a_normal; // The normal, and the diameter of the dot.
uniform float u_dot_scale;

void main() {
    mat3x4 placed = pose();
    v_colour = lit(entry(3.0).rgb, seen(a_normal.xyz, placed));
    gl_Position = on_screen(seen(a_point.xyz, placed), placed);
    gl_PointSize = max(a_normal.w * u_dot_scale, 1.5);
}
