class_name Radar
extends Control
## A small map, nose up: the clouds overhead, which the chase camera cannot show, and the others.
##
## Its middle is magnified, so that it tells apart friends who share a thermal and still shows the
## next cloud. Two rings give the scale.

const RADIUS := 100.0
const RANGE := 1000.0
const INNER_RADIUS := 50.0
const INNER_RANGE := 100.0
const DOT := 4.5
## Friends' dots keep this far from each other's middle and from the player's arrow.
const SPACING := 12.0

var _flight: Flight
var _race: Race
var _calls: Calls


func _init(flight: Flight, race: Race, calls: Calls) -> void:
	_flight = flight
	_race = race
	_calls = calls
	custom_minimum_size = Vector2.ONE * RADIUS * 2.0
	mouse_filter = MOUSE_FILTER_IGNORE
	for metres: float in [INNER_RANGE, RANGE]:
		var caption := Look.centered(self, Look.distance(metres), 13)
		caption.add_theme_constant_override("outline_size", 5)
		caption.add_theme_color_override("font_outline_color", Look.NIGHT)
		# On the diagonal, since friends are most often straight ahead or behind.
		var middle := Vector2.ONE * (RADIUS + (pixels(metres) + 4.0) * sqrt(0.5))
		caption.size = Vector2(60.0, 20.0)
		caption.position = middle - caption.size / 2.0


func _process(_delta: float) -> void:
	queue_redraw()


func _draw() -> void:
	draw_set_transform(size / 2.0)
	_dot(Vector2.ZERO, RADIUS, Color(Look.NIGHT, 0.66))
	_draw_clouds()
	for radius: float in [INNER_RADIUS, RADIUS]:
		_ring(Vector2.ZERO, radius, Color(Look.MUTED, 0.4), 1.0)
	for id in _calls.markers:
		for radius: float in [4.0, 8.0]:
			_ring(_on_map(_calls.markers[id].position), radius, _flight.color_of(id), 1.5)
	if _race.next_gate() > 0:
		_ring(_on_map(_race.course.points[_race.next_gate()]), 6.0, GatesView.NEXT, 3.0)
	_draw_pilots()
	var arrow := PackedVector2Array([Vector2(0, -7), Vector2(6, 5), Vector2(0, 2), Vector2(-6, 5)])
	draw_colored_polygon(arrow, Sails.color_of(_flight.colors))
	arrow.append(arrow[0])
	draw_polyline(arrow, Look.TEXT, 1.0, true)


## How far from the middle a distance is drawn: in proportion up to the inner ring, and from there
## by its logarithm.
static func pixels(metres: float) -> float:
	if absf(metres) <= INNER_RANGE:
		return metres / INNER_RANGE * INNER_RADIUS
	var share := log(absf(metres) / INNER_RANGE) / log(RANGE / INNER_RANGE)
	return signf(metres) * lerpf(INNER_RADIUS, RADIUS, share)


## The nearest place to `spot` that is clear of all `taken`, or else `spot` itself.
static func clear_of(spot: Vector2, taken: Array[Vector2]) -> Vector2:
	var outward := spot.normalized() if spot else Vector2.DOWN
	for attempt in 97:
		var shift := outward.rotated(attempt * TAU / 8.0) * ceili(attempt / 8.0) * SPACING / 3.0
		var place := (spot + shift).limit_length(RADIUS - DOT)
		if taken.all(func(other: Vector2) -> bool: return place.distance_to(other) >= SPACING):
			return place
	return spot


func _draw_clouds() -> void:
	var here := Air.cell_of(_flight.player.glider.position)
	for east in range(-1, 2):
		for south in range(-1, 2):
			var thermal := _flight.air.thermal(here + Vector2i(east, south), NetZone.zone_time())
			var offset := _offset_of(thermal.top)
			var near := pixels(offset.length() - Air.THERMAL_RADIUS)
			var far := pixels(offset.length() + Air.THERMAL_RADIUS)
			var color := Color(
				Color.WHITE, 0.07 * thermal.lift * smoothstep(0.0, 2.0, RADIUS - far)
			)
			_dot(offset.normalized() * (near + far) / 2.0, (far - near) / 2.0, color)


func _draw_pilots() -> void:
	var taken: Array[Vector2] = [Vector2.ZERO]
	for pilot in Roster.around(_flight.player.glider.position):
		var spot := _on_map(pilot.pos)
		if pilot.is_bot:
			_dot(spot, 2.0, Look.MUTED)
		else:
			taken.append(clear_of(spot, taken))
			_dot(taken[-1], DOT + 1.0, Look.TEXT)
			_dot(taken[-1], DOT, Sails.color_of(pilot.colors))


## Metres to the right of the player and behind them.
func _offset_of(point: Vector3) -> Vector2:
	var glider := _flight.player.glider
	var offset := point - glider.position
	return Vector2(offset.x, offset.z).rotated(glider.heading)


func _on_map(point: Vector3) -> Vector2:
	var offset := _offset_of(point)
	return offset.normalized() * minf(pixels(offset.length()), RADIUS - 8.0)


func _dot(at: Vector2, radius: float, color: Color) -> void:
	draw_circle(at, radius, color, true, -1.0, true)


func _ring(at: Vector2, radius: float, color: Color, width: float) -> void:
	draw_circle(at, radius, color, false, width, true)
