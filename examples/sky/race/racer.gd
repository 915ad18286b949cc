class_name Racer
extends Node
## One wing's part in one race: takes it to the start and times its gates.
##
## It keeps every time, and reports whichever the judge's view lacks. So a report that a takeover
## has undone, or that the judge's clock was not ready for, simply goes again.

## The zone time at each gate so far.
var times: Array[float] = []
## As in the standings, but known here first.
var status := "racing"

var _aviator: Aviator
var _course: Course
var _is_on_course := false


func _init(aviator: Aviator, course: Course) -> void:
	_aviator = aviator
	_course = course
	aviator.flew.connect(_on_flew)


func _exit_tree() -> void:
	_aviator.leave_line()


func retire(why: String) -> void:
	if status == "racing":
		status = why
		_aviator.leave_line()


func _row_of(slot: int) -> Dictionary:
	for row: Dictionary in NetMatch.view.get("standings", []):
		if row.slot == slot:
			return row
	return {}


func _line_up(slot: int) -> void:
	_is_on_course = true
	var start := _course.start_of(slot, NetMatch.players.size())
	_aviator.line_up(start, _course.points[1], NetMatch.view.start_at, NetZone.zone_time())


func _retire_if_down_or_late() -> void:
	var phase := _aviator.glider.phase
	if not Glider.is_airborne(phase):
		retire("landed" if phase == "LANDED" else "crashed")
	elif NetZone.zone_time() > NetMatch.view.start_at + NetMatch.view.limit / 1000.0:
		retire("too_slow")


## What the judge's `row` lacks, as `[command, args]`, or else [].
func _next_report(row: Dictionary) -> Array:
	if row.gates < times.size():
		return ["gate", [row.gates + 1, times[row.gates]]]
	return ["retire", [status]] if status in RaceRules.RETIREMENTS else []


func _on_flew(from: Vector3, to: Vector3, time: float, delta: float) -> void:
	if status != "racing" or not _is_on_course:
		return
	var share := _course.crossing(times.size() + 1, from, to)
	if share >= 0.0:
		_pass_gate(time - (1.0 - share) * delta)


func _pass_gate(time: float) -> void:
	times.append(time)
	if times.size() == _course.gate_count():
		status = "finished"
