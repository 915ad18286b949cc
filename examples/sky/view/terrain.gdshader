shader_type spatial;
render_mode specular_disabled;

#include "noise.gdshaderinc"

// One texel per cell of the air: the cloud's x, z and radius.
uniform sampler2D clouds : filter_nearest, repeat_disable;
uniform float clouds_span;

uniform vec3 grass : source_color = vec3(0.40, 0.55, 0.24);
uniform vec3 dry_grass : source_color = vec3(0.56, 0.62, 0.30);
uniform vec3 wheat : source_color = vec3(0.78, 0.70, 0.38);
uniform vec3 forest : source_color = vec3(0.19, 0.35, 0.20);
uniform vec3 rock : source_color = vec3(0.48, 0.46, 0.45);
uniform vec3 snow : source_color = vec3(0.93, 0.95, 0.98);
uniform vec3 shallows : source_color = vec3(0.36, 0.68, 0.70);
uniform vec3 deeps : source_color = vec3(0.14, 0.40, 0.60);

varying vec3 land;
varying float level;

void vertex() {
	land = VERTEX;
	level = NORMAL.y;
	VERTEX.y = max(VERTEX.y, 0.0);
}

vec3 farmland(vec2 p) {
	p = mat2(vec2(0.92, 0.39), vec2(-0.39, 0.92)) * p + 90.0 * noise(p / 700.0);
	p /= vec2(190.0, 120.0);
	p.x += dice(vec2(floor(p.y), 7.0)).x;
	vec2 crop = dice(floor(p));
	vec3 colour = mix(mix(grass, dry_grass, crop.y), wheat, smoothstep(0.6, 0.95, crop.x));
	vec2 edge = abs(fract(p) - 0.5);
	return mix(colour, forest, 0.45 * smoothstep(0.465, 0.495, max(edge.x, edge.y)));
}

void fragment() {
	vec2 p = land.xz;
	float broad = noise(p / 170.0) * 0.65 + noise(p / 41.0) * 0.35;
	float near = smoothstep(260.0, 20.0, length(VERTEX));
	float fine = noise(p / 9.0) + near * (noise(p * 0.9) + noise(p * 6.0) - 1.0) * 0.6;
	float grain = noise(p / 23.0) * 0.6 + noise(p / 9.0) * 0.4;
	vec3 colour = mix(grass, dry_grass, broad);
	colour = mix(colour, farmland(p), smoothstep(125.0, 85.0, land.y));
	colour = mix(colour, forest, smoothstep(0.15, 0.85, COLOR.r * (0.55 + 0.6 * grain)));
	float strata = noise(vec2((p.x + p.y) / 130.0, land.y / 16.0 + broad * 4.0));
	float bare = smoothstep(0.74, 0.62, level + (broad - 0.5) * 0.2);
	bare = max(bare, smoothstep(700.0, 950.0, land.y + broad * 200.0 - 100.0));
	colour = mix(colour, rock * (0.68 + 0.35 * broad + 0.22 * strata), bare);
	colour *= 0.92 + 0.16 * fine;
	colour = mix(colour, snow, smoothstep(1290.0, 1315.0, land.y + broad * 240.0 + level * 150.0 + grain * 50.0));
	colour = mix(colour, wheat, smoothstep(2.5, 0.5, land.y));
	vec3 water = mix(shallows, deeps, smoothstep(0.0, -25.0, land.y));
	water += 0.05 * broad + 0.07 * near * smoothstep(0.5, 0.9, noise(p * vec2(0.35, 1.4) + TIME * 0.4));
	colour = mix(colour, water, step(land.y, 0.0));

	vec3 cloud = texture(clouds, p / clouds_span + 0.5).xyz;
	float off_cloud = distance(p, cloud.xy) / max(cloud.z, 1.0) + (broad - 0.5) * 0.6;
	ALBEDO = colour * mix(0.8, 1.0, max(near, smoothstep(0.6, 1.1, off_cloud)));
}
