class_name Aviator
extends RefCounted
## A glider that this machine moves, the player's or a bot's, and its part in the launch queue.

## It has flown freely for a step of `delta` seconds, which ended at the zone time `time`.
signal flew(from: Vector3, to: Vector3, time: float, delta: float)

## The wing model that every state names; this game has one.
const WING := "delta"

var glider: Glider
## "" for the player, as in `NetZone.may_run`.
var id: String

## While it is held for a race: the start, and the zone time at which it gets there.
var _line: Vector3
var _start_at := NAN


func _init(air: Air, pilot_id: String) -> void:
	glider = Glider.new(air)
	id = pilot_id


## The place in the queue from 0, or the place behind it until the leader has listed us.
func place() -> int:
	var index: int = NetZone.queue.find(id if id else NetZone.my_id)
	# The queue comes with the clock. Until then, everyone else may be in it.
	var behind: int = NetZone.queue.size() if NetZone.has_clock else NetZone.peers.size() - 1
	return index if index >= 0 else behind


func may_run() -> bool:
	return glider.is_on_ramp() and NetZone.may_run(id)


func go_to_launch() -> void:
	glider.stand_at(LaunchSite.spot(place()))


## Puts the glider in the air, heading for `aim`, and holds it so that it passes `line` at the zone
## time `start_at`.
func line_up(line: Vector3, aim: Vector3, start_at: float, time: float) -> void:
	_line = line
	_start_at = start_at
	glider.hold_at(line, atan2(line.x - aim.x, line.z - aim.z))
	_step_line(time, 0.0)


## Lets go of a glider that is held by `line_up`.
func leave_line() -> void:
	if not is_nan(_start_at):
		_start_at = NAN
		glider.release(Glider.TRIM_SPEED)


func step(stick: Vector2, time: float, delta: float) -> void:
	if stick.y > 0.0 and may_run():
		glider.start_run()
	if not is_nan(_start_at):
		_step_line(time, delta)
	elif glider.is_waiting():
		glider.walk_to(LaunchSite.spot(place()), delta)
	else:
		var from := glider.position
		glider.step(stick, time, delta)
		if glider.phase == "FLY":
			flew.emit(from, glider.position, time, delta)


func _step_line(time: float, delta: float) -> void:
	# A game that hears of the start only after it gets no way for the time that it has lost.
	var early := clampf(_start_at - time, -delta, RaceRules.COUNTDOWN_S)
	glider.hold_at(_line - glider.forward() * Glider.TRIM_SPEED * early, glider.heading)
	if time >= _start_at:
		leave_line()
