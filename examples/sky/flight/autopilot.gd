class_name Autopilot
extends RefCounted
## Flies a glider along a route, or else from thermal to thermal: the bots' brain.

const CIRCLE_RADIUS := 45.0
const RETHINK_S := 5.0
## A careful glide ratio, for judging what is within reach.
const GLIDE := 6.0
## The height above the ground that it means to have at each point of a route.
const RESERVE := 35.0
const PACE_STEP := 0.05

## The points to fly over, in order. Whoever sets them also takes off those that are passed.
var route: Array[Vector3] = []
## The most forward stick that it uses on a route.
var pace := 1.0

var _air: Air
var _cell := Vector2i.ZERO
var _rethink_at := 0.0
var _push := 0.0


func _init(air: Air) -> void:
	_air = air


## The stick for `Glider.step`.
func steer(glider: Glider, time: float) -> Vector2:
	if glider.phase != "FLY":
		return Vector2(0.0, 1.0)
	if route:
		return _follow_route(glider, time)
	var slope := _air.terrain.slope_at(glider.position)
	if glider.height_above_ground() < 45.0 and slope.length() > 0.1:
		return Vector2(glider.roll_towards(glider.position - slope), 0.0)
	if time >= _rethink_at:
		_rethink_at = time + RETHINK_S
		_cell = _best_cell(glider.position, time)
	var core := _air.thermal(_cell, time).top
	var outward := (glider.position - core) * Vector3(1.0, 0.0, 1.0)
	# Chasing a point ahead on the circle both finds the thermal and stays in it.
	var ahead := core + outward.normalized().rotated(Vector3.UP, 1.0) * CIRCLE_RADIUS
	var far := outward.length() > Air.THERMAL_RADIUS * 2.0
	return Vector2(glider.roll_towards(ahead), 0.2 if far else -0.3)


## Flies as fast as its height allows. The stick moves a step at a time, which spreads the search.
func _follow_route(glider: Glider, time: float) -> Vector2:
	var step := PACE_STEP if _reaches_end(glider.position, _push + PACE_STEP, time) else -PACE_STEP
	_push = clampf(_push + step, 0.0, pace)
	return Vector2(glider.roll_towards(route[0]), _push)


## Whether a glide with this forward stick keeps its reserve, in this wind and with no lift.
func _reaches_end(from: Vector3, push: float, time: float) -> bool:
	var speed := lerpf(Glider.TRIM_SPEED, Glider.FAST_SPEED, push)
	var wind := _air.wind(time)
	var at := from
	for point in route:
		var leg := Vector3(point.x - at.x, 0.0, point.z - at.z)
		var seconds := leg.length() / (speed + wind.dot(leg.normalized()))
		at += leg + Vector3.DOWN * Glider.sink_at(speed) * seconds
		if at.y < _air.terrain.height_at(at) + RESERVE:
			return false
	return true


func _best_cell(from: Vector3, time: float) -> Vector2i:
	var here := Air.cell_of(from)
	var topped_out := from.y > _air.cloud_base - 160.0
	var best := here
	var best_score := -INF
	for index in 9:
		var cell := here + Vector2i(index % 3 - 1, floori(index / 3.0) - 1)
		var thermal := _air.thermal(cell, time + 60.0)
		var distance := Vector2(thermal.top.x - from.x, thermal.top.z - from.z).length()
		var arrival := from.y - distance / GLIDE - _air.terrain.height_at(thermal.top)
		# Staying near the launch keeps the bots where the people are.
		var score := thermal.lift - Vector2(thermal.top.x, thermal.top.z).length() / 900.0
		score += minf(arrival - 80.0, 0.0) / 20.0 - distance / 400.0
		if cell == _cell:
			score += -9.0 if topped_out and distance < Air.THERMAL_RADIUS else 2.0
		if score > best_score:
			best = cell
			best_score = score
	return best
