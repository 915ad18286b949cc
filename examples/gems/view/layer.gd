class_name Layer
extends Node2D
## One of the drawings that make up a board.

const CELL := 19.0
const WIDTH := CELL * Maze.SIZE

## The scale at which the layer is shown.
var zoom := 1.0:
	set(value):
		if value != zoom:
			zoom = value
			queue_redraw()


func _init() -> void:
	texture_filter = TEXTURE_FILTER_LINEAR_WITH_MIPMAPS


## The middle of a cell, or of a place between cells.
static func spot(cell: Vector2) -> Vector2:
	return (cell + Vector2.ONE / 2.0) * CELL


static func spot_on(route: PackedInt32Array, distance: float) -> Vector2:
	return spot(Vector2(Maze.point_on(route, roundi(distance))) / Maze.UNIT)


static func line_of(route: PackedInt32Array) -> PackedVector2Array:
	var points := PackedVector2Array()
	for step in route.size():
		var is_end := step == 0 or step == route.size() - 1
		if is_end or route[step] - route[step - 1] != route[step + 1] - route[step]:
			points.append(spot(Maze.cell_at(route[step])))
	return points


## Godot's smoothing grows with the zoom, and would blur a line from close up.
func is_smooth() -> bool:
	return zoom < 1.5


## The letters are made for the zoom, so that they are sharp, and stay readable on a small board.
func write(text: String, at: Vector2, font_size: int, color: Color) -> void:
	var font := ThemeDB.fallback_font
	var sharpness := pow(2.0, ceilf(log(zoom) / log(2.0) - 0.1))
	var shrink := clampf(0.8 / zoom, 1.0, 1.6) / sharpness
	var size := maxi(roundi(font_size * sharpness), 1)
	var width := font.get_string_size(text, HORIZONTAL_ALIGNMENT_LEFT, -1, size).x * shrink
	var start := Vector2(
		clampf(at.x - width / 2.0, 2.0, WIDTH - width), at.y + size * shrink * 0.36
	)
	var ink := Color(Color.BLACK, color.a)
	var rim := ceili(5.0 * sharpness)
	draw_set_transform(start, 0.0, Vector2.ONE * shrink)
	draw_string_outline(font, Vector2.ZERO, text, HORIZONTAL_ALIGNMENT_LEFT, -1, size, rim, ink)
	draw_string(font, Vector2.ZERO, text, HORIZONTAL_ALIGNMENT_LEFT, -1, size, color)
	draw_set_transform(Vector2.ZERO)
