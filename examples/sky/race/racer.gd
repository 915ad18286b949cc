class_name Racer
extends Node
## The player's own part in one race: takes them to the start, times their gates and reports them.
##
## It keeps every time, and sends whichever the judge's view lacks. So a report that a takeover has
## undone, or that the judge's clock was not ready for, simply goes again.

signal lined_up

const RETRY_S := 1.0
## The judge will never take a time that it has rejected for one of these.
const FINAL_REASONS := {
	"FALSE_START": "refused",
	"OVER_TOP_SPEED": "refused",
	"BACKDATED": "refused",
	"TOO_SLOW": "too_slow",
}

## The zone time at each gate so far.
var times: Array[float] = []
## As in the standings, but known here first.
var status := "racing"

var _flight: Flight
var _course: Course
var _has_lined_up := false
var _is_sending := false
var _retry_at := 0.0


func _init(flight: Flight, course: Course) -> void:
	_flight = flight
	_course = course
	flight.flew.connect(_on_flew)


func _process(_delta: float) -> void:
	var row := _own_row()
	if row.is_empty():
		# A pilot whose seat was lost comes back under another id, as a spectator.
		if NetMatch.slot < 0:
			retire("left")
		return
	if row.status != "racing":
		retire(row.status)
		return
	if NetMatch.view.start_at > 0.0 and status == "racing":
		_watch(row)
	if NetMatch.phase == NetMatch.PHASE_RUNNING and NetZone.has_clock:
		if not _is_sending and NetZone.zone_time() >= _retry_at:
			_report(row)


func _exit_tree() -> void:
	_flight.leave_line()


func retire(why: String) -> void:
	if status == "racing":
		status = why
		_flight.leave_line()


func _own_row() -> Dictionary:
	for row: Dictionary in NetMatch.view.get("standings", []):
		if row.slot == NetMatch.slot:
			return row
	return {}


func _watch(row: Dictionary) -> void:
	var glider := _flight.player.glider
	if not _has_lined_up and row.gates > 0:
		# The game was restarted in mid-race, and its wing is no longer where it was.
		retire("gave_up")
	elif not _has_lined_up:
		_has_lined_up = true
		var start := _course.start_of(NetMatch.slot, NetMatch.players.size())
		_flight.line_up(start, _course.points[1], NetMatch.view.start_at)
		lined_up.emit()
	elif _flight.tow_target:
		retire("towed")
	elif not Glider.is_airborne(glider.phase):
		retire("landed" if glider.outcome == Glider.Outcome.LANDED else "crashed")
	elif NetZone.zone_time() > NetMatch.view.start_at + NetMatch.view.limit / 1000.0:
		retire("too_slow")


func _report(row: Dictionary) -> void:
	if row.gates < times.size():
		_send("gate", [row.gates + 1, times[row.gates]])
	elif status in RaceRules.RETIREMENTS:
		_send("retire", [status])
	elif NetMatch.view.start_at == 0.0:
		_send("clock", [NetZone.zone_time()])


func _send(command: String, args: Array) -> void:
	_is_sending = true
	var answer: Dictionary = await NetMatch.command(command, args)
	_is_sending = false
	if not answer.accepted or command != "gate":
		_retry_at = NetZone.zone_time() + RETRY_S
	if not answer.accepted and answer.reason in FINAL_REASONS:
		times.resize(mini(times.size(), args[0] - 1))
		status = FINAL_REASONS[answer.reason]


func _on_flew(from: Vector3, to: Vector3, time: float, delta: float) -> void:
	if status != "racing" or not _has_lined_up:
		return
	var share := _course.crossing(times.size() + 1, from, to)
	if share >= 0.0:
		times.append(time - (1.0 - share) * delta)
		if times.size() == _course.gate_count():
			status = "finished"
