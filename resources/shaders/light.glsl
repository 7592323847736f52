uniform vec3 u_light;

// Lighting is two-sided, because many meshes wind their faces both ways and a cloud's normals have no sign.
vec3 shade(vec3 colour, vec3 normal) {
    float facing = dot(normal, u_light) * sign(normal.z);
    return colour * (0.62 + 0.5 * facing) + 0.12 * max(facing, 0.0) * facing;
}
