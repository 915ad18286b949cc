class_name Display
extends Node
## Scales the window's content, and tells the screens how much room they have.
##
## A window with room for `ROOMY` shows that much, at any size. On a smaller one a unit is a CSS
## pixel, so that text and buttons keep their size, and the screens rearrange themselves.

const ROOMY := Vector2(1280.0, 720.0)
## A mouse still hits the buttons of the roomy layout at this scale.
const LEAST_MOUSE_SCALE := 0.8
## The short and the long side that the small layout needs. Below them it shrinks.
const LEAST := Vector2(340.0, 600.0)
## Two columns need this width.
const WIDE := 620.0
const FOLLOWERS := &"display_followers"

## In the units of the controls.
static var size := ROOMY
static var is_small := false
## Whether the player has last used a finger, and not a mouse.
static var is_touch := DisplayServer.is_touchscreen_available()
## Stands in for the screen's own pixel ratio, unless it is 0.
static var pixel_ratio := 0.0


## Calls `adapt` now, and after each change of the display for as long as `node` is in the tree.
static func follow(node: Node, adapt: Callable) -> void:
	node.add_to_group(FOLLOWERS)
	node.set_meta(FOLLOWERS, adapt)
	adapt.call()


static func is_narrow() -> bool:
	return size.x < WIDE


static func is_upright() -> bool:
	return size.y > size.x


## Gives the keys to a control. A finger needs no focus, and a field's would raise the keyboard.
static func focus(control: Control) -> void:
	if not is_touch:
		control.grab_focus()


func _ready() -> void:
	get_window().size_changed.connect(_measure, CONNECT_DEFERRED)
	_measure()


func _input(event: InputEvent) -> void:
	if event is InputEventMouseButton:
		is_touch = event.device == InputEvent.DEVICE_ID_EMULATION


func _measure() -> void:
	var window := get_window()
	var ratio := pixel_ratio
	if ratio == 0.0:
		# A desktop's window opens with the project's size in real pixels, whatever its screen.
		ratio = 1.0 if OS.has_feature("pc") else DisplayServer.screen_get_scale()
	var room := Vector2(window.size).maxf(1.0) / ratio
	var fit := minf(room.x / ROOMY.x, room.y / ROOMY.y)
	is_small = fit < (1.0 if DisplayServer.is_touchscreen_available() else LEAST_MOUSE_SCALE)
	if is_small:
		fit = minf(1.0, minf(minf(room.x, room.y) / LEAST.x, maxf(room.x, room.y) / LEAST.y))
	size = room / fit
	if not is_equal_approx(window.content_scale_factor, fit * ratio):
		window.content_scale_factor = fit * ratio
	for node in get_tree().get_nodes_in_group(FOLLOWERS):
		(node.get_meta(FOLLOWERS) as Callable).call()
