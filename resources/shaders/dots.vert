attribute vec4 a_normal; // The normal, and the diameter of the dot.
uniform float u_dot_scale;

void main() {
    vec4 pose = entry(0.0);
    v_colour = lit(entry(1.0).rgb, seen(a_normal.xyz, pose));
    gl_Position = on_screen(seen(a_point.xyz, pose), pose);
    gl_PointSize = max(a_normal.w * u_dot_scale, 1.5);
}
