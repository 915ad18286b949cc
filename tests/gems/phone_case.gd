extends "screen_case.gd"
## The base of the cases that play by touch. Its touches take the way of a real screen's.

const UPRIGHT = Vector2i(390, 844)
const ON_ITS_SIDE = Vector2i(844, 390)
## In CSS pixels, each with its pixel ratio.
const DISPLAYS = {
	Vector2i(1280, 720): 1,
	Vector2i(768, 1024): 2,
	ON_ITS_SIDE: 3,
	Vector2i(640, 360): 2,
	Vector2i(360, 640): 2,
	UPRIGHT: 3,
}


func _ready():
	super()
	# This is how a desktop's Godot comes to say that it has a touch screen.
	Input.emulate_touch_from_mouse = true
	Display.is_touch = true
	_resize(UPRIGHT)


func _resize(room):
	Display.pixel_ratio = DISPLAYS[room]
	get_window().size = room * DISPLAYS[room]


func _turn(room):
	_resize(room)
	await wait_until(func(): return game.size.is_equal_approx(room), "the size %s" % room)
	var layouts = [[]]
	var is_still = func():
		layouts.append(_controls().map(func(control): return control.get_global_rect()))
		return layouts.size() > 5 and layouts[-1] == layouts[-2] and layouts[-1] == layouts[-3]
	await wait_until(is_still, "the layout to settle")


## Those of the topmost dialog, or else of the screen.
func _controls():
	var dialogs = game.find_children("*", "Dialog", true, false)
	var all = (dialogs[-1] if dialogs else game.screen).find_children("*", "Control", true, false)
	return all.filter(func(control): return control.is_visible_in_tree())


func _touch(finger, point, is_down):
	var event = InputEventScreenTouch.new()
	event.index = finger
	event.position = point * Display.pixel_ratio
	event.pressed = is_down
	Input.parse_input_event(event)
	Input.flush_buffered_events()


## Moves each finger from the first of its two points to the second, and lifts it at rest.
func _swipe(paths):
	const STEPS = 6
	for finger in paths.size():
		_touch(finger, paths[finger][0], true)
	for step in range(1, STEPS + 1):
		for finger in paths.size():
			var event = InputEventScreenDrag.new()
			var path = paths[finger]
			event.index = finger
			event.position = path[0].lerp(path[1], float(step) / STEPS) * Display.pixel_ratio
			event.relative = (path[1] - path[0]) / STEPS * Display.pixel_ratio
			Input.parse_input_event(event)
		await _frames(1)
	await wait_s(0.25)
	for finger in paths.size():
		_touch(finger, paths[finger][1], false)
	await _frames(2)


func _click(point):
	_touch(0, point, true)
	_touch(0, point, false)
	await _frames(2)


## Scrolls by finger first, if it has to.
func _press_control(control):
	for _attempt in 12:
		var sight = _sight_of(control)
		var middle = control.get_global_rect().get_center()
		if sight.has_point(middle):
			await _click(middle)
			return
		var reach = Vector2(0.0, sight.size.y * 0.3 * signf(middle.y - sight.get_center().y))
		var start = Vector2(sight.position.x + 20.0, sight.get_center().y)
		await _swipe([[start + reach, start - reach]])
	fail("no swipe brings %s into %s" % [_name_of(control), _sight_of(control)])


## Drags the board first, if it has to.
func _click_cell(cell):
	var middle = _board().get_global_rect().get_center()
	var reach = _board().size / 2.0 - Vector2.ONE * 50.0
	for _attempt in 20:
		var way = _board().point_of(cell) - _board().size / 2.0
		if not _board().is_zoomed() or way.abs().max(reach) == reach:
			break
		await _swipe([[middle, middle - way.clamp(-reach, reach)]])
	await super(cell)


func _choose_gem(number):
	var tray = _one("HandPanel")._tray
	await _click(tray.global_position + Vector2(number + 0.5, 0.5) * HandPanel.SLOT)


## The part of the screen in which the control can be seen.
func _sight_of(control):
	var parent = control.get_parent()
	if parent is not Control:
		return game.get_global_rect()
	var sight = _sight_of(parent)
	return sight.intersection(parent.get_global_rect()) if parent.clip_contents else sight


func _name_of(control):
	return '%s "%s"' % [control.get_class(), control.get("text")]
