class_name Race
extends Node
## The zone's races, one after another: who calls one, who joins, and how the last one ended.
##
## Only the leader can open a match, so anyone else's call goes to the leader as an event.

## `course` is another one, or null.
signal course_changed
signal lined_up
## The race has ended with no result, or the leader has not answered the player's call.
signal called_off

const CALL_EVENT := "race"
const CALL_PATIENCE_S := 5.0
## A lobby in which nobody has been ready for this long is closed.
const EMPTY_LOBBY_S := 4.0
## A frame counts for no more in those two waits, since a game that stalls can't hear the answer.
const LONGEST_FRAME_S := 0.1

## Of the race that is being called or flown, or else null.
var course: Course
## The player's part in the race that is being flown, or else null.
var racer: PlayerRacer
## The player has asked for a place in the race that is being called.
var has_joined := false
## They have said no to it, so that nobody waits for them.
var has_declined := false
## The `NetMatch.result` of the last race that had one, and the zone time at which it came.
var result := {}
var ended_at := -INF

var _flight: Flight
var _options := {}
var _team: BotTeam
## In the leader's game: the zone time until which a call waits for the last race to end.
var _open_by := -INF
## How much longer the player's call waits for its lobby.
var _patience_s := 0.0
var _empty_s := 0.0
## A pilot who enters after a race is told of its end too, but to them it is no news.
var _has_seen_one := false
var _openings := Throttle.new(CALL_PATIENCE_S, 2)


func _init(flight: Flight) -> void:
	_flight = flight
	NetMatch.computer_count = Bots.count()
	NetZone.event_received.connect(_on_event_received)
	NetZone.leader_changed.connect(_on_leader_changed)
	NetMatch.phase_changed.connect(_on_phase_changed)
	NetMatch.finished.connect(_on_finished)


func _process(delta: float) -> void:
	var waited := minf(delta, LONGEST_FRAME_S)
	if _patience_s > 0.0:
		_patience_s -= waited
		if _patience_s <= 0.0:
			called_off.emit()
	if is_calling():
		_watch_lobby(waited)
	elif is_on():
		_add_racers()
	_open_if_called()


func is_calling() -> bool:
	return course != null and NetMatch.phase == NetMatch.PHASE_LOBBY


## Whether a race is being counted down or flown.
func is_on() -> bool:
	return course != null and not is_calling() and not NetMatch.view.is_empty()


func is_racing() -> bool:
	return is_on() and racer != null and racer.status == "racing"


## Whether a race can be called. Nobody has to wait for one in which only bots still fly.
func can_be_called() -> bool:
	var is_waited_for := func(row: Dictionary) -> bool:
		return row.status == "racing" and not row.is_bot
	return course == null or (is_on() and not NetMatch.view.standings.any(is_waited_for))


## The entrants of the race that is being called, so far.
func joined() -> Array[Dictionary]:
	return RaceRules.entrants(
		NetMatch.players.filter(func(player: Dictionary) -> bool: return player.is_ready)
	)


## Calls a race, or joins the one that is being called, or backs out of it.
func call_or_join() -> void:
	if is_calling():
		_answer(not has_joined)
	elif can_be_called() and _patience_s <= 0.0 and NetZone.has_clock:
		_patience_s = CALL_PATIENCE_S
		NetZone.send_event(CALL_EVENT, null, NetZone.leader_id)


func decline() -> void:
	if is_calling():
		_answer(false)


func join_time_left() -> float:
	return minf(NetMatch.lobby_time_left(), RaceRules.JOIN_S)


## Seconds since the start: negative in the countdown, and -INF until the start is fixed.
func clock() -> float:
	var start_at: float = NetMatch.view.get("start_at", 0.0)
	return NetZone.zone_time() - start_at if start_at > 0.0 else -INF


## The number of the gate that the player flies to, or 0.
func next_gate() -> int:
	return racer.times.size() + 1 if is_racing() else 0


func _answer(joins: bool) -> void:
	has_joined = joins
	has_declined = not joins
	_tell_lobby()


func _tell_lobby() -> void:
	NetMatch.set_ready(has_joined)
	NetMatch.set_watching(has_declined)


func _watch_lobby(waited: float) -> void:
	if joined().any(func(entrant: Dictionary) -> bool: return not entrant.is_bot):
		_empty_s = 0.0
		return
	_empty_s += waited
	if NetZone.is_leader() and _empty_s > EMPTY_LOBBY_S:
		_empty_s = 0.0
		NetMatch.abort()


func _add_racers() -> void:
	if racer == null and NetMatch.slot >= 0:
		racer = PlayerRacer.new(_flight, course)
		racer.lined_up.connect(lined_up.emit)
		add_child(racer)
	if _team == null:
		_team = BotTeam.new(_flight.bots, course)
		add_child(_team)


func _on_event_received(event: String, _data: Variant, _id: String) -> void:
	if event != CALL_EVENT or not NetZone.is_leader() or not can_be_called():
		return
	if _openings.allows(NetZone.zone_time()):
		_open_by = NetZone.zone_time() + CALL_PATIENCE_S
		if _team:
			_team.retire()


func _open_if_called() -> void:
	if NetZone.zone_time() < _open_by and NetZone.is_leader() and not _is_match_open():
		_open_by = -INF
		var last := Course.LAYOUTS.find(NetMatch.options.get("course", []))
		var layout := Course.LAYOUTS[(last + 1) % Course.LAYOUTS.size()]
		NetMatch.open(RaceRules.NAME, {"course": layout, "opened_at": NetZone.zone_time()})


func _on_leader_changed(_id: String, _is_me: bool) -> void:
	_empty_s = 0.0


func _on_phase_changed(phase: String) -> void:
	var options: Dictionary = NetMatch.options if _is_match_open() else {}
	# A lobby that a new leader opens again has the same options, and keeps those who had joined.
	if options != _options:
		_begin(options)
	if phase == NetMatch.PHASE_LOBBY:
		_dismiss_racers()
		_tell_lobby()


func _begin(options: Dictionary) -> void:
	_options = options
	_dismiss_racers()
	var is_race: bool = RaceRules.is_course(options.get("course"))
	course = Course.new(options.course) if is_race else null
	has_joined = is_race and _patience_s > 0.0
	has_declined = false
	if is_race:
		_has_seen_one = true
		_patience_s = 0.0
		_open_by = -INF
		_empty_s = 0.0
	course_changed.emit()


func _dismiss_racers() -> void:
	for child in get_children():
		remove_child(child)
		child.queue_free()
	racer = null
	_team = null


func _on_finished(outcome: Dictionary) -> void:
	if outcome.has("standings"):
		result = outcome
		ended_at = NetZone.zone_time() if _has_seen_one else -INF
	elif _has_seen_one:
		called_off.emit()


func _is_match_open() -> bool:
	var closed: Array[String] = [
		NetMatch.PHASE_NONE, NetMatch.PHASE_FINISHED, NetMatch.PHASE_ABORTED
	]
	return NetMatch.phase not in closed
