class_name BoardView
extends Control
## One board of a `Feed`, at any size. With `can_zoom` the wheel zooms, and the right button drags.

signal cell_pressed(cell: Vector2i)
signal cell_hovered(cell: Vector2i)

const MAX_ZOOM := 2.5
const ZOOM_STEPS := {MOUSE_BUTTON_WHEEL_UP: 1.2, MOUSE_BUTTON_WHEEL_DOWN: 1.0 / 1.2}

var can_zoom := false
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


func _init(feed: Feed, width: float) -> void:
	_feed = feed
	custom_minimum_size = Vector2.ONE * width
	clip_contents = true
	canvas.scale = Vector2.ONE * width / Layer.WIDTH
	add_child(canvas)
	for layer: Layer in [_ground, _gems, _battle]:
		canvas.add_child(layer)
	mouse_exited.connect(cell_hovered.emit.bind(Selection.NONE))


func _process(_delta: float) -> void:
	var view := _feed.view()
	# What a player builds shows at once, and only the battle is drawn a little in the past.
	_ground.show_board(view.boards[index])
	_gems.show_board(view, index)
	_battle.show_battle(_feed.sample(), index)
	var shade := Color(0.55, 0.45, 0.45) if view.boards[index].lives == 0 else Color.WHITE
	_ground.modulate = shade
	_gems.modulate = shade


func _gui_input(event: InputEvent) -> void:
	if event is not InputEventMouse:
		return
	var point: Vector2 = canvas.transform.affine_inverse() * event.position
	var cell := Vector2i((point / Layer.CELL).floor())
	var button: int = event.button_index if event.is_pressed() else MOUSE_BUTTON_NONE
	cell_hovered.emit(cell)
	if button == MOUSE_BUTTON_LEFT:
		cell_pressed.emit(cell)
	elif can_zoom and button in ZOOM_STEPS:
		canvas.scale = (canvas.scale * ZOOM_STEPS[button]).clampf(1.0, MAX_ZOOM)
		_pan_to(event.position - point * canvas.scale)
	elif (
		can_zoom and event is InputEventMouseMotion and event.button_mask & MOUSE_BUTTON_MASK_RIGHT
	):
		_pan_to(canvas.position + event.relative)


func _pan_to(corner: Vector2) -> void:
	canvas.position = corner.clamp(size - canvas.scale * Layer.WIDTH, Vector2.ZERO)
