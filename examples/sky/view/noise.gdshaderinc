vec2 dice(vec2 cell) {
	vec3 p = fract(cell.xyx * vec3(0.1031, 0.1030, 0.0973));
	p += dot(p, p.yzx + 33.33);
	return fract((p.xx + p.yz) * p.zy);
}

float noise(vec2 p) {
	vec2 cell = floor(p);
	vec2 f = smoothstep(0.0, 1.0, fract(p));
	return mix(
		mix(dice(cell).x, dice(cell + vec2(1, 0)).x, f.x),
		mix(dice(cell + vec2(0, 1)).x, dice(cell + vec2(1, 1)).x, f.x),
		f.y);
}
