varying vec3 v_position;

void main() {
    mat3x4 transform = pose();
    v_position = rotate(a_point.xyz, transform);
    v_colour = shape_data(3.0).rgb;
    gl_Position = to_clip_space(v_position, transform);
}
