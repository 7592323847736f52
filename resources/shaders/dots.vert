attribute vec4 a_normal; // The normal, and the diameter of the dot.
uniform float u_dot_scale;

void main() {
    mat3x4 transform = pose();
    v_colour = shade(shape_data(3.0).rgb, rotate(a_normal.xyz, transform));
    gl_Position = to_clip_space(rotate(a_point.xyz, transform), transform);
    gl_PointSize = max(a_normal.w * u_dot_scale, 1.5);
}
