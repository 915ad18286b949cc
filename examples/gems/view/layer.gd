class_name Layer
extends Node2D
## One of the drawings that make up a board.

const CELL := 19.0
const WIDTH := CELL * Maze.SIZE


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


func write(text: String, at: Vector2, font_size: int, color: Color) -> void:
	var font := ThemeDB.fallback_font
	var width := font.get_string_size(text, HORIZONTAL_ALIGNMENT_LEFT, -1, font_size).x
	var start := Vector2(clampf(at.x - width / 2.0, 2.0, WIDTH - width), at.y + font_size * 0.36)
	var ink := Color(Color.BLACK, color.a)
	draw_string_outline(font, start, text, HORIZONTAL_ALIGNMENT_LEFT, -1, font_size, 5, ink)
	draw_string(font, start, text, HORIZONTAL_ALIGNMENT_LEFT, -1, font_size, color)
