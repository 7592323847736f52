// Shared by both vertex shaders: every shape is in one buffer, and is turned and placed here.
attribute vec4 a_point;     // The position, and the number of the shape.
uniform sampler2D u_shapes; // A column a shape: (cos, sin, centre in pixels) and its colour.
uniform float u_count;
uniform mat3 u_view;
uniform float u_scale;      // Pixels to the RMS radius.
uniform vec2 u_size;
varying vec3 v_colour;

vec4 entry(float row) {
    return texture2D(u_shapes, vec2((a_point.w + 0.5) / u_count, (row + 0.5) / 2.0));
}

vec3 seen(vec3 p, vec4 pose) {
    return u_view * vec3(pose.x * p.x - pose.y * p.y, pose.y * p.x + pose.x * p.y, p.z);
}

vec4 on_screen(vec3 p, vec4 pose) {
    vec2 pixel = pose.zw + u_scale * vec2(p.x, -p.y);
    return vec4((2.0 * pixel / u_size - 1.0) * vec2(1.0, -1.0), -p.z / 16.0, 1.0);
}
