// Shared by both vertex shaders: every shape is in one buffer, and is turned and placed here.
attribute vec4 a_point;     // The position, and the number of the shape.
uniform sampler2D u_shapes; // A column a shape: three rows of (rotation, centre in pixels), then its colour.
uniform float u_count;
uniform float u_scale;      // Pixels to the RMS radius.
uniform vec2 u_size;
varying vec3 v_colour;

vec4 entry(float row) {
    return texture2D(u_shapes, vec2((a_point.w + 0.5) / u_count, (row + 0.5) / 4.0));
}

mat3x4 pose() {
    return mat3x4(entry(0.0), entry(1.0), entry(2.0));
}

vec3 seen(vec3 p, mat3x4 placed) {
    return vec4(p, 0.0) * placed;
}

vec4 on_screen(vec3 p, mat3x4 placed) {
    vec2 pixel = vec2(placed[0].w, placed[1].w) + u_scale * vec2(p.x, -p.y);
    return vec4((2.0 * pixel / u_size - 1.0) * vec2(1.0, -1.0), -p.z / 16.0, 1.0);
}
