class_name MarkLayer
extends Layer
## What only this player sees: their selection, what it would do, and the allies' passing markers.

const MARKER_S := 4.0

## The cell under the mouse.
var hover := Selection.NONE
## What `Offers` says about the selected cell.
var offer := Offers.Offer.new()
## The cells that the button under the mouse would use up.
var doomed: Array = []
## The towers that an ally is asking for.
var wanted: Array = []

## Each slot has one marker, the newest.
var _markers: Dictionary[int, Dictionary] = {}
## What it was last drawn for.
var _shown := []


func _process(delta: float) -> void:
	var shown := [hover, offer, doomed, wanted]
	if _markers or shown != _shown:
		_shown = shown
		queue_redraw()
	for slot: int in _markers.keys():
		_markers[slot].age += delta
		if _markers[slot].age > MARKER_S:
			_markers.erase(slot)


func add_marker(slot: int, cell: Vector2i, author: String) -> void:
	_markers[slot] = {"cell": cell, "author": author, "age": 0.0}


func _draw() -> void:
	var at := spot(offer.cell)
	if Maze.has(hover):
		draw_rect(_square(hover), Color(1.0, 1.0, 1.0, 0.14))
	if offer.new_route:
		draw_polyline(line_of(offer.new_route), Color(1.0, 0.9, 0.6, 0.55), 1.0, is_smooth())
	if offer.gem:
		var reach: float = CELL * Catalog.KINDS[offer.gem.kind].reach / Maze.UNIT
		draw_circle(at, reach, Color(Art.color_of(offer.gem.kind), 0.09), true, -1.0, is_smooth())
		draw_circle(at, reach, Color(Art.color_of(offer.gem.kind), 0.6), false, 1.0, is_smooth())
	if offer.ghost:
		Art.stamp(self, offer.ghost, at, CELL * 0.9, Color(1.0, 1.0, 1.0, 0.6))
	if Maze.has(offer.cell):
		draw_rect(
			_square(offer.cell).grow(1.0), Look.BAD if offer.blocks else Color.WHITE, false, 2.0
		)
	for cell: Vector2i in doomed:
		draw_line(at, spot(cell), Color(Look.ACCENT, 0.8), 1.5, is_smooth())
		draw_rect(_square(cell).grow(1.0), Look.ACCENT, false, 2.0)
	for cell: Vector2i in wanted:
		draw_circle(spot(cell), CELL, Look.ACCENT, false, 2.0, is_smooth())
	for slot in _markers:
		_draw_marker(_markers[slot], Art.PLAYER_COLORS[slot])


func _draw_marker(marker: Dictionary, color: Color) -> void:
	var at := spot(marker.cell)
	var wave := fmod(marker.age, 0.9) / 0.9
	color.a = minf(MARKER_S - marker.age, 1.0)
	draw_circle(
		at, CELL * (0.6 + 1.6 * wave), Color(color, color.a * (1.0 - wave)), false, 2.0, is_smooth()
	)
	draw_circle(at, CELL * 0.62, color, false, 2.5, is_smooth())
	write(marker.author, at + Vector2(0.0, CELL * (1.4 if marker.cell.y < 2 else -1.4)), 15, color)


func _square(cell: Vector2i) -> Rect2:
	return Rect2(Vector2(cell) * CELL, Vector2.ONE * CELL)
