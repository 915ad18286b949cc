class_name Tow
extends RefCounted
## The path that brings a pilot from anywhere to a slot behind and beside a flying friend.
##
## Speed ramps up, cruises and ramps down. The same curve, scaled to the highest ground on the
## way, lifts the path into an arc, so the climb is as smooth as the speed. A short tow is
## the same path made smaller: quicker, and closer to the ground.

## The figures below hold from this distance on.
const FULL_DISTANCE := 300.0
const SHORTEST_S := 3.0
const DURATION_S := 10.0
const RAMP_S := 2.5
const MAX_SPEED := 1000.0 / 3.6
## Kept above the ground from the end of the first ramp on.
const CLEARANCE := 30.0
## Planned on top of the clearance, because the target moves.
const MARGIN := 8.0
const ARC_SAMPLES := 160
## For a crest that lies between two samples, which are closer together on a shorter way.
const ARC_HEADROOM := 30.0
const HEADROOM_PER_METRE := 0.018
## However short the tow, it lets go at least this far above the ground.
const RELEASE_HEIGHT := 15.0
## 60 m from the target: to its right and behind it.
const SLOT := Vector3(30.0, 0.0, 51.96)

var position: Vector3
## Where the nose should point: along the way, then as the target's does.
var facing := 0.0

var _ground: Callable
var _start: Vector3
var _start_velocity: Vector3
var _goal: Vector3
var _duration := 0.0
var _ramp_s := RAMP_S
var _clearance := CLEARANCE
var _planned_clearance := CLEARANCE + MARGIN
var _headroom := ARC_HEADROOM
var _elapsed := 0.0
var _arc := 0.0
var _target_heading := 0.0
var _target_turn_rate := 0.0


## `ground` gives the terrain's height under a Vector3.
func _init(from: Vector3, velocity: Vector3, ground: Callable) -> void:
	position = from
	_start = from
	_start_velocity = velocity.limit_length(Glider.FAST_SPEED)
	_ground = ground


func has_arrived() -> bool:
	return _duration > 0.0 and _elapsed >= _duration


## Moves `position` on by `delta` seconds, towards a target that is now at `target`.
func step(target: Vector3, target_heading: float, delta: float) -> void:
	if _duration == 0.0:
		_plan(_start.distance_to(target))
		_target_heading = target_heading
	_aim(target, target_heading, delta)
	var needed := _needed_arc()
	_arc = needed if _elapsed == 0.0 else lerpf(_arc, maxf(_arc, needed), 1.0 - exp(-4.0 * delta))
	# Where the path is too steep for the speed limit, the tow takes longer.
	var reach := MAX_SPEED * delta
	var wanted := position.distance_to(_point_at(_elapsed + delta))
	_elapsed += delta * minf(1.0, reach / maxf(wanted, 0.001))
	position = position.move_toward(_point_at(_elapsed), reach)
	var bearing := atan2(_start.x - _goal.x, _start.z - _goal.z)
	facing = target_heading if _duration - _elapsed < _ramp_s else bearing


func _plan(distance: float) -> void:
	var share := clampf(distance / FULL_DISTANCE, SHORTEST_S / DURATION_S, 1.0)
	_ramp_s = RAMP_S * share
	_duration = maxf(DURATION_S * share, distance / MAX_SPEED + _ramp_s)
	_clearance = CLEARANCE * share * share
	_planned_clearance = (CLEARANCE + MARGIN) * share * share
	_headroom = minf(ARC_HEADROOM, distance * HEADROOM_PER_METRE)


## Picks the slot by the heading that the target will have on arrival. A slot that swung round with
## a circling target would be reached at several times the target's speed.
func _aim(target: Vector3, heading: float, delta: float) -> void:
	var turn_rate := angle_difference(_target_heading, heading) / delta
	_target_turn_rate = lerpf(_target_turn_rate, turn_rate, 1.0 - exp(-1.5 * delta))
	_target_heading = heading
	var remaining := maxf(_duration - _elapsed, 0.0)
	var lead := remaining - _ramp_area(remaining)
	_goal = target + SLOT.rotated(Vector3.UP, heading + _target_turn_rate * lead)
	_goal.y = maxf(_goal.y, _ground.call(_goal) + maxf(_planned_clearance, RELEASE_HEIGHT))


func _needed_arc() -> float:
	var arc := 0.0
	for index in range(1, ARC_SAMPLES):
		var time := _duration * index / ARC_SAMPLES
		if time > _elapsed and _cruise(time) > 0.05:
			var point := _straight_at(time)
			var lowest: float = _ground.call(point) + _planned_clearance * _ramp(time)
			arc = maxf(arc, (lowest - point.y) / _cruise(time) + _headroom)
	return arc


func _point_at(time: float) -> Vector3:
	var point := _straight_at(time) + Vector3.UP * _arc * _cruise(time)
	point.y = maxf(point.y, _ground.call(point) + _clearance * _ramp(time))
	return point


func _straight_at(time: float) -> Vector3:
	var coasted := _start + _start_velocity * (time - _ramp_area(time))
	var covered := _ramp_area(time) - _ramp_area(time - _duration + _ramp_s)
	return coasted.lerp(_goal, covered / (_duration - _ramp_s))


## The share of the cruising speed at `time`.
func _cruise(time: float) -> float:
	return _ramp(time) * _ramp(_duration - time)


## Smootherstep over the first ramp.
func _ramp(time: float) -> float:
	var x := clampf(time / _ramp_s, 0.0, 1.0)
	return x * x * x * (x * (6.0 * x - 15.0) + 10.0)


## The integral of `_ramp` up to `time`.
func _ramp_area(time: float) -> float:
	var x := clampf(time / _ramp_s, 0.0, 1.0)
	return _ramp_s * pow(x, 4.0) * (x * (x - 3.0) + 2.5) + maxf(time - _ramp_s, 0.0)
