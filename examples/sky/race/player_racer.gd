class_name PlayerRacer
extends Racer
## The player's own part in one race, which it reports in commands.

signal lined_up

const RETRY_S := 1.0

var _flight: Flight
var _is_sending := false
var _retry_at := 0.0


func _init(flight: Flight, course: Course) -> void:
	super(flight.player, course)
	_flight = flight


func _process(_delta: float) -> void:
	var row := _row_of(NetMatch.slot)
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


func _watch(row: Dictionary) -> void:
	if not _is_on_course and row.gates > 0:
		# The game was restarted in mid-race, and its wing is no longer where it was.
		retire("gave_up")
	elif not _is_on_course:
		_flight.begin_anew()
		_line_up(NetMatch.slot)
		lined_up.emit()
	elif _flight.tow_target:
		retire("towed")
	else:
		_retire_if_down_or_late()


func _report(row: Dictionary) -> void:
	var report := _next_report(row)
	if report:
		_send(report[0], report[1])
	elif NetMatch.view.start_at == 0.0:
		_send("clock", [NetZone.zone_time()])


func _send(command: String, args: Array) -> void:
	_is_sending = true
	var answer: Dictionary = await NetMatch.command(command, args)
	_is_sending = false
	if not answer.accepted or command != "gate":
		_retry_at = NetZone.zone_time() + RETRY_S
	if not answer.accepted and answer.reason in RaceRules.FINAL_FAULTS:
		times.resize(mini(times.size(), args[0] - 1))
		status = RaceRules.FINAL_FAULTS[answer.reason]
