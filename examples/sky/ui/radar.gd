class_name Radar
extends Control
## A small map, nose up: the clouds overhead, which the chase camera cannot show, and the others.

const RADIUS := 84.0
const RANGE := 1000.0

var _flight: Flight


func _init(flight: Flight) -> void:
	_flight = flight
	custom_minimum_size = Vector2.ONE * RADIUS * 2.0
	mouse_filter = MOUSE_FILTER_IGNORE


func _process(_delta: float) -> void:
	queue_redraw()


func _draw() -> void:
	draw_set_transform(size / 2.0)
	_dot(Vector2.ZERO, RADIUS, Color(Look.NIGHT, 0.6))
	for share: float in [0.5, 1.0]:
		draw_circle(Vector2.ZERO, RADIUS * share, Color(Look.MUTED, 0.3), false, 1.0, true)
	var here := Air.cell_of(_flight.player.glider.position)
	for east in range(-1, 2):
		for south in range(-1, 2):
			var thermal := _flight.air.thermal(here + Vector2i(east, south), NetZone.zone_time())
			var spot := _on_map(thermal.top)
			var radius := Air.THERMAL_RADIUS / RANGE * RADIUS
			var fade := smoothstep(0.0, 8.0, RADIUS - radius - spot.length())
			_dot(spot, radius, Color(Color.WHITE, 0.1 * thermal.lift * fade))
	for pilot in Roster.around(Vector3.ZERO):
		var spot := _on_map(pilot.pos).limit_length(RADIUS - 6.0)
		_dot(spot, 2.5 if pilot.is_bot else 4.5, WingView.color_of(pilot.colors))
	var arrow := PackedVector2Array([Vector2(0, -7), Vector2(7, 5), Vector2(0, 2), Vector2(-7, 5)])
	draw_colored_polygon(arrow, WingView.color_of(_flight.colors))


func _on_map(point: Vector3) -> Vector2:
	var glider := _flight.player.glider
	var offset := point - glider.position
	return Vector2(offset.x, offset.z).rotated(glider.heading) * RADIUS / RANGE


func _dot(at: Vector2, radius: float, color: Color) -> void:
	draw_circle(at, radius, color, true, -1.0, true)
