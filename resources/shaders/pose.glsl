// Both vertex shaders use this. All shapes are in one buffer, and each is rotated and placed here.
attribute vec4 a_point;     // The position, and the number of the shape.
uniform sampler2D u_shapes; // One column per shape: three rows of (rotation, centre in pixels), then its colour.
uniform float u_count;
uniform float u_scale;      // Pixels per RMS radius.
uniform vec2 u_size;
varying vec3 v_colour;

vec4 shape_data(float row) {
    return texture2D(u_shapes, vec2((a_point.w + 0.5) / u_count, (row + 0.5) / 4.0));
}

mat3x4 pose() {
    return mat3x4(shape_data(0.0), shape_data(1.0), shape_data(2.0));
}

vec3 rotate(vec3 p, mat3x4 transform) {
    return vec4(p, 0.0) * transform;
}

vec4 to_clip_space(vec3 p, mat3x4 transform) {
    vec2 pixel = vec2(transform[0].w, transform[1].w) + u_scale * vec2(p.x, -p.y);
    return vec4((2.0 * pixel / u_size - 1.0) * vec2(1.0, -1.0), -p.z / 16.0, 1.0);
}
