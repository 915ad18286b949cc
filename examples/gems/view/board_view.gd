class_name BoardView
extends Control
## One board of a `Feed`, at any size: all of it, or a part.

## The width of a cell on the screen at the closest zoom, unless the whole board has larger ones.
const MAX_CELL := 64.0
## A board that is zoomed in can be moved this far past its edge, from under what lies over it.
const OVERSHOOT := 52.0
## How fast the picture follows a jump of the zoom, per second.
const EASING := 16.0

## The parent of the layers.
var canvas := Node2D.new()
## Which of the view's boards it shows.
var index := 0:
	set(value):
		index = value
		_battle.forget()

var _feed: Feed
var _ground := GroundLayer.new()
var _gems := GemLayer.new()
var _battle := BattleLayer.new()
## The scale of the layers, or 0 for the whole board. It and `_middle` are what the player has
## asked for, and are limited only in use, since a turning phone passes through odd sizes.
var _zoom := 0.0
## The point of the layers that is in the middle.
var _middle := Vector2.ONE * Layer.WIDTH / 2.0


func _init(feed: Feed) -> void:
	_feed = feed
	clip_contents = true
	add_child(canvas)
	for layer: Layer in [_ground, _gems, _battle]:
		canvas.add_child(layer)
	resized.connect(settle)


func _process(delta: float) -> void:
	if not is_visible_in_tree():
		return
	var goal := _goal()
	if canvas.transform != goal:
		var eased := canvas.transform.interpolate_with(goal, minf(EASING * delta, 1.0))
		var far := Vector2.ONE * Layer.WIDTH
		var gap := eased.origin.distance_to(goal.origin) + (eased * far).distance_to(goal * far)
		canvas.transform = goal if gap < 1.0 else eased
	for layer: Layer in canvas.get_children():
		layer.zoom = goal.x.x
	var view := _feed.view()
	# What a player builds shows at once, and only the battle is drawn a little in the past.
	_ground.show_board(view.boards[index])
	_gems.show_board(view, index)
	_battle.show_battle(_feed.sample(), index)
	var shade := Color(0.55, 0.45, 0.45) if view.boards[index].lives == 0 else Color.WHITE
	_ground.modulate = shade
	_gems.modulate = shade


func is_zoomed() -> bool:
	return _scale() > _whole_scale()


func cell_width() -> float:
	return Layer.CELL * _scale()


func cell_at(point: Vector2) -> Vector2i:
	return Vector2i((_goal().affine_inverse() * point / Layer.CELL).floor())


func point_of(cell: Vector2i) -> Vector2:
	return _goal() * Layer.spot(cell)


func show_all() -> void:
	_zoom = 0.0


## Zooms by `factor`, and moves what was at the point `from` to `to`.
func move(from: Vector2, to: Vector2, factor := 1.0) -> void:
	var held := _goal().affine_inverse() * from
	var zoom := maxf(minf(_scale() * factor, MAX_CELL / Layer.CELL), _whole_scale())
	_zoom = zoom if zoom > _whole_scale() * 1.001 else 0.0
	_middle = held + (size / 2.0 - to) / zoom


## Shows a move at once, as a drag needs it.
func settle() -> void:
	canvas.transform = _goal()


## Moves, and zooms out, no more than it takes to bring these cells into sight.
func reveal(cells: Array) -> void:
	var area := Rect2(Layer.spot(cells[0]), Vector2.ZERO)
	for cell: Vector2i in cells:
		area = area.expand(Layer.spot(cell))
	area = area.grow(1.5 * Layer.CELL)
	_zoom = minf(_zoom, minf(size.x / area.size.x, size.y / area.size.y))
	var half := size / _scale() / 2.0
	_middle = _shown_middle().max(area.end - half).min(area.position + half)


func _whole_scale() -> float:
	return maxf(minf(size.x, size.y), 1.0) / Layer.WIDTH


func _scale() -> float:
	return maxf(_zoom, _whole_scale())


func _goal() -> Transform2D:
	return Transform2D(0.0, Vector2.ONE * _scale(), 0.0, size / 2.0 - _shown_middle() * _scale())


func _shown_middle() -> Vector2:
	var overshoot := minf(OVERSHOOT, (_scale() - _whole_scale()) * Layer.WIDTH)
	var centre := Vector2.ONE * Layer.WIDTH / 2.0
	var play := (centre - (size / 2.0 - Vector2.ONE * overshoot) / _scale()).maxf(0.0)
	return _middle.clamp(centre - play, centre + play)
