shader_type spatial;
render_mode unshaded, depth_draw_never, cull_disabled, skip_vertex_transform;

#include "noise.gdshaderinc"

uniform vec3 sunlit : source_color = vec3(1.0, 0.99, 0.97);
uniform vec3 shade : source_color = vec3(0.70, 0.76, 0.86);

// Above the cloud's base, in puff radii.
varying float rise;
varying vec2 pattern;

// Each puff is a quad that faces the camera.
void vertex() {
	float radius = length(MODEL_MATRIX[0].xyz);
	vec3 corner = VERTEX * radius;
	rise = INSTANCE_CUSTOM.x + (mat3(INV_VIEW_MATRIX) * VERTEX).y;
	pattern = INSTANCE_CUSTOM.yz * 40.0;
	VERTEX = (VIEW_MATRIX * MODEL_MATRIX[3]).xyz + corner;
}

void fragment() {
	float billow = noise(UV * 5.0 + pattern) * 0.65 + noise(UV * 13.0 + pattern) * 0.35;
	float body = smoothstep(1.0, 0.72, length(UV * 2.0 - 1.0) + billow * 0.3);
	ALBEDO = mix(shade, sunlit, smoothstep(-0.2, 1.35, rise + (billow - 0.5) * 0.6));
	ALPHA = body * smoothstep(-0.4, -0.1, rise) * smoothstep(20.0, 140.0, length(VERTEX));
}
