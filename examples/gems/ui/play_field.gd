class_name PlayField
extends BoardView
## The board that the player works on, with a mouse or with fingers.

signal cell_pressed(cell: Vector2i)
signal cell_hovered(cell: Vector2i)

const ZOOM_STEPS := {MOUSE_BUTTON_WHEEL_UP: 1.2, MOUSE_BUTTON_WHEEL_DOWN: 1.0 / 1.2}
## A tap on a cell narrower than this zooms in, until cells are as wide as `FINGER_CELL`.
const LEAST_FINGER_CELL := 30.0
const FINGER_CELL := 40.0
## A finger that strays further drags, and no longer taps.
const TAP_SLOP := 10.0

## Where each finger on the board is, by its index. Only the first two count.
var _fingers: Dictionary[int, Vector2] = {}
var _is_tap := false
var _all_button: Button


func _init(feed: Feed) -> void:
	super(feed)
	mouse_exited.connect(cell_hovered.emit.bind(Selection.NONE))
	_all_button = Look.tool(self, "All", show_all)
	_all_button.mouse_filter = MOUSE_FILTER_STOP
	_all_button.set_anchors_preset(PRESET_BOTTOM_RIGHT)
	for side: Side in [SIDE_LEFT, SIDE_TOP, SIDE_RIGHT, SIDE_BOTTOM]:
		_all_button.set_offset(side, -4.0 - (Look.TARGET if side < SIDE_RIGHT else 0.0))
	_all_button.grow_horizontal = GROW_DIRECTION_BEGIN
	_all_button.hide()


func _process(delta: float) -> void:
	super(delta)
	_all_button.visible = is_zoomed()


func _gui_input(event: InputEvent) -> void:
	if event is InputEventScreenTouch:
		_on_touch(event)
	elif event is InputEventScreenDrag:
		_on_drag(event)
	# The mouse events that Godot makes up, for a finger or after a new layout, have no real device.
	elif event is InputEventMouse and event.device >= 0:
		_on_mouse(event)


func _on_mouse(event: InputEventMouse) -> void:
	var cell := cell_at(event.position)
	var button: int = event.button_index if event.is_pressed() else MOUSE_BUTTON_NONE
	cell_hovered.emit(cell)
	if button == MOUSE_BUTTON_LEFT:
		cell_pressed.emit(cell)
	elif button in ZOOM_STEPS:
		move(event.position, event.position, ZOOM_STEPS[button])
	elif event is InputEventMouseMotion and event.button_mask & MOUSE_BUTTON_MASK_RIGHT:
		move(event.position - event.relative, event.position)
		settle()


func _on_touch(event: InputEventScreenTouch) -> void:
	if event.pressed:
		if _fingers.size() < 2:
			_fingers[event.index] = event.position
		_is_tap = _fingers.size() == 1
	elif _fingers.erase(event.index) and _is_tap and not event.canceled:
		_tap(event.position)


## It doesn't use `relative`, which a browser's Godot mixes up between fingers.
func _on_drag(event: InputEventScreenDrag) -> void:
	if event.index not in _fingers:
		return
	if _is_tap and event.position.distance_to(_fingers[event.index]) < TAP_SLOP:
		return
	_is_tap = false
	var before := _fingers.values()
	_fingers[event.index] = event.position
	var after := _fingers.values()
	var spread := func(points: Array) -> float: return maxf(points[0].distance_to(points[-1]), 1.0)
	var factor: float = spread.call(after) / spread.call(before)
	move((before[0] + before[-1]) / 2.0, (after[0] + after[-1]) / 2.0, factor)
	settle()


func _tap(point: Vector2) -> void:
	var cell := cell_at(point)
	if cell_width() < LEAST_FINGER_CELL and Maze.has(cell):
		move(point_of(cell), point, FINGER_CELL / cell_width())
	cell_pressed.emit(cell)
