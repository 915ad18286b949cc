class_name Backdrop
extends Control
## Gems that drift behind the menu and the lobby.

const GEMS := 34


func _init() -> void:
	set_anchors_preset(PRESET_FULL_RECT)
	texture_filter = TEXTURE_FILTER_LINEAR_WITH_MIPMAPS


func _process(_delta: float) -> void:
	if visible:
		queue_redraw()


func _draw() -> void:
	var seconds := Time.get_ticks_msec() / 1000.0
	var haze := 1.2 * maxf(size.x, size.y)
	Art.stamp(self, "glow", size * Vector2(0.1, 0.1), haze, Color(0.3, 0.2, 0.7, 0.5))
	Art.stamp(self, "glow", size * Vector2(0.9, 0.95), haze, Color(0.1, 0.45, 0.55, 0.45))
	for number in GEMS:
		var nearness := float(number) / GEMS
		var kind: String = Art.CUTS.keys()[number % Art.CUTS.size()]
		var height := fposmod(number * 0.755 - seconds * (0.004 + 0.012 * nearness), 1.0)
		var at := Vector2(fmod(number * 0.618, 1.0), height * 1.3 - 0.15) * size
		var width := 20.0 + 60.0 * nearness * nearness
		var light := 0.3 + 0.7 * nearness
		draw_set_transform(at, 0.4 * sin(seconds * 0.3 + number))
		Art.stamp(self, "glow", Vector2.ZERO, width * 3.0, Color(Art.color_of(kind), 0.4 * light))
		Art.stamp(self, kind, Vector2.ZERO, width, Color(light, light, light))
