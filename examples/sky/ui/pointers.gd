class_name Pointers
extends Control
## Arrows round the view to what is off screen: the next gate, friends and marked thermals.

## The nearest of each kind are shown, since more would hide the sky.
const MAX_FRIENDS := 6
const MAX_MARKERS := 3
## The arrows stand on this ellipse, in shares of the window, which keeps them off the instruments.
const ORBIT := Vector2(0.36, 0.34)
const ORBIT_PLACES := 72
const FONT_SIZE := 17


class Pointer:
	var text: String
	var color: Color
	var at: Vector2
	## Where the arrow points, or zero for something in sight.
	var direction: Vector2
	var caption: Rect2


var shown: Array[Pointer] = []

var _flight: Flight
var _race: Race
var _calls: Calls
var _panel: Control


## The arrows keep off `panel`, which may reach into their orbit.
func _init(flight: Flight, race: Race, calls: Calls, panel: Control) -> void:
	_panel = panel
	_flight = flight
	_race = race
	_calls = calls
	mouse_filter = MOUSE_FILTER_IGNORE
	set_anchors_preset(PRESET_FULL_RECT)


func _process(_delta: float) -> void:
	shown.clear()
	var here := _flight.player.glider.position
	var gate := _race.next_gate()
	if gate > 0:
		var title := tr("Finish") if gate == _race.course.gate_count() else tr("Gate %d") % gate
		_add(title, _race.course.points[gate] + Vector3.UP * here.y, GatesView.NEXT)
	for pilot: Dictionary in Roster.around(here).slice(0, MAX_FRIENDS):
		# A wing in sight has its name above it already.
		if not pilot.is_bot and not _is_in_sight(pilot.pos):
			_add(pilot.name, pilot.pos, Sails.color_of(pilot.colors))
	var ids := _calls.markers.keys()
	var distance := func(id: String) -> float: return here.distance_to(_calls.markers[id].position)
	ids.sort_custom(func(a: String, b: String) -> bool: return distance.call(a) < distance.call(b))
	for id: String in ids.slice(0, MAX_MARKERS):
		var marker := _calls.markers[id]
		if distance.call(id) > MarkersView.RADIUS * 2.0:
			_add(tr("Thermal %s") % Look.climb(marker.lift), marker.position, _flight.color_of(id))
	queue_redraw()


func _draw() -> void:
	var font := get_theme_default_font()
	for pointer in shown:
		var shape := PackedVector2Array(
			[Vector2(7, 0), Vector2(0, 7), Vector2(-7, 0), Vector2(0, -7)]
		)
		if pointer.direction:
			shape = [Vector2(14, 0), Vector2(-9, 11), Vector2(-4, 0), Vector2(-9, -11)]
		shape = Transform2D(pointer.direction.angle(), pointer.at) * shape
		draw_colored_polygon(shape, pointer.color)
		shape.append(shape[0])
		draw_polyline(shape, Look.TEXT, 1.5, true)
	for pointer in shown:
		var origin := pointer.caption.position + Vector2(0.0, font.get_ascent(FONT_SIZE))
		var left := HORIZONTAL_ALIGNMENT_LEFT
		draw_string_outline(font, origin, pointer.text, left, -1.0, FONT_SIZE, 4, Look.NIGHT)
		draw_string(font, origin, pointer.text, left, -1.0, FONT_SIZE, Look.TEXT)


func _is_in_sight(point: Vector3) -> bool:
	return get_viewport().get_camera_3d().is_position_in_frustum(point)


func _add(title: String, point: Vector3, color: Color) -> void:
	var camera := get_viewport().get_camera_3d()
	var pointer := Pointer.new()
	var distance := _flight.player.glider.position.distance_to(point)
	pointer.text = "%s · %s" % [title, Look.distance(distance)]
	pointer.color = color
	if _is_in_sight(point):
		_place(pointer, camera.unproject_position(point))
		# Friends often mark the same thermal, and one caption does for it.
		if _covers_another(pointer):
			return
	else:
		# What lies behind is shown below, as on the radar.
		var local := camera.to_local(point)
		pointer.direction = Vector2.from_angle(atan2(maxf(local.z, 0.0) - local.y, local.x))
		_place_on_orbit(pointer)
	shown.append(pointer)


## Takes the free place that is nearest to the arrow's own direction.
func _place_on_orbit(pointer: Pointer) -> void:
	for attempt in ORBIT_PLACES + 1:
		var turn := ceili(attempt / 2.0) * TAU / ORBIT_PLACES * (1.0 if attempt % 2 else -1.0)
		_place(pointer, size * (Vector2(0.5, 0.5) + pointer.direction.rotated(turn) * ORBIT))
		if not _covers_another(pointer) and not _panel.get_rect().intersects(_area(pointer)):
			return


func _covers_another(pointer: Pointer) -> bool:
	return shown.any(func(other: Pointer) -> bool: return _area(other).intersects(_area(pointer)))


## The caption goes on the inner side of an arrow, and above what is in sight.
func _place(pointer: Pointer, at: Vector2) -> void:
	var font := get_theme_default_font()
	var extent := font.get_string_size(pointer.text, HORIZONTAL_ALIGNMENT_LEFT, -1.0, FONT_SIZE)
	var inward := at.direction_to(size / 2.0) if pointer.direction else Vector2.UP
	inward /= maxf(absf(inward.x), absf(inward.y))
	var middle := at + inward * (extent / 2.0 + Vector2(16.0, 12.0))
	pointer.at = at
	pointer.caption = Rect2(middle - extent / 2.0, extent)


static func _area(pointer: Pointer) -> Rect2:
	return pointer.caption.merge(Rect2(pointer.at, Vector2.ZERO).grow(11.0))
