shader_type spatial;
render_mode unshaded, depth_draw_never, cull_disabled, skip_vertex_transform;

uniform vec3 tint : source_color;

// A ribbon that faces the camera. NORMAL runs along it; UV is the side (-1 or 1) and the age (0 to 1).
void vertex() {
	VERTEX = (MODELVIEW_MATRIX * vec4(VERTEX, 1.0)).xyz;
	vec3 across = normalize(cross(mat3(MODELVIEW_MATRIX) * NORMAL, VERTEX));
	VERTEX += across * UV.x * (0.1 + 0.35 * UV.y + 0.0012 * length(VERTEX));
}

void fragment() {
	ALBEDO = mix(tint, vec3(1.0), 0.2 + 0.6 * UV.y);
	ALPHA = 0.7 * (1.0 - UV.x * UV.x) * smoothstep(0.0, 0.05, UV.y) * (1.0 - UV.y);
	ALPHA *= smoothstep(6.0, 30.0, length(VERTEX));
}
