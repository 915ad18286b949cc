class_name RaceRules
extends NetMatchRules
## Judges a race through gates, from the zone times that each racer's game reports.
##
## Rules can't read the zone's clock, only their own ticks. So the racers first say what that clock
## shows, which ties the two together and fixes the start. From then on the ticks can only fall
## behind the zone, by a stall or a takeover: a time that lies well before them is false, and one
## that lies after them may be true.
##
## Bots have the slots of the match's computer players. Only the authority asks for their moves, and
## that is the leader's game, so no other game has a way to speak for one.
##
## Options: `course`, the start and then each gate as a Vector2i of metres east and south, and
## `opened_at`, the zone time at which the lobby opened.

const NAME := "sky_race"
## Times come from the zone's clock, so the ticks need only be fine enough to check them.
const TICK_RATE := 2
const JOIN_S := 15
## How long the start waits for the other racers' clocks, once one has come.
const CLOCKS_S := 2
const LONGEST_LOBBY_S := 3600
const COUNTDOWN_S := 6
const LIMIT_S := 600
## What the others have left once someone has finished.
const AFTER_WINNER_S := 180
## A bot that reaches no gate for this long is out. The longest leg takes it about a minute.
const BOT_LEG_S := 120
## How long a report may travel. A silent link counts as broken sooner than this.
const LATE_S := 6
## How far a report may be ahead of the ticks. One that is further has to wait for them.
const AHEAD_S := 30
const MAX_GATES := 16
const MAX_COORDINATE := 4000
const GATE_RADIUS := 40.0
## Over the ground, in m/s: the fastest wing in the strongest gust from behind.
const TOP_SPEED := 33.0
## The ways out of a race that a racer's own game reports.
const RETIREMENTS: Array[String] = ["landed", "crashed", "towed", "gave_up", "too_slow", "refused"]
## A time with one of these faults will never count. Each leads to that way out of the race.
const FINAL_FAULTS := {
	"FALSE_START": "refused",
	"OVER_TOP_SPEED": "refused",
	"BACKDATED": "refused",
	"TOO_SLOW": "too_slow",
}

## By slot, what each bot that this game flies has to report, as `[command, args]`. It may lie
## outside the state because a computer's moves are journalled, and never asked for again.
static var bot_reports: Dictionary[int, Array] = {}


func _info() -> Dictionary:
	return {"name": NAME, "version": "2", "tick_rate": TICK_RATE, "ready_timeout_s": JOIN_S}


func _setup() -> void:
	# Times in the state are milliseconds since the start, but for `start_at`, which is zone time.
	state = {"start_at": 0.0, "start_tick": 0, "limit": LIMIT_S * 1000, "clocks": {}, "racers": []}
	for _player in players:
		state.racers.append(
			{"status": "racing", "gates": 0, "time": 0, "away_from": 0, "excused_until": 0}
		)
	if not _has_good_options():
		finish({"outcome": "void", "reason": "BAD_OPTIONS"})


## The racer's game shows this zone time now.
func do_clock(slot: int, zone_time: float) -> Dictionary:
	if state.start_tick > 0 or slot in state.clocks:
		return reject("CLOCK_IS_SET")
	if zone_time < options.opened_at - LATE_S or zone_time > options.opened_at + LONGEST_LOBBY_S:
		return reject("BAD_TIME")
	state.clocks[slot] = zone_time - float(tick) / TICK_RATE
	if state.clocks.size() == _people().size():
		_fix_start()
	elif state.clocks.size() == 1:
		after(CLOCKS_S * TICK_RATE, _fix_start)
	return accept()


## The racer flew through gate `number`, counted from 1, at this zone time.
func do_gate(slot: int, number: int, zone_time: float) -> Dictionary:
	var racer: Dictionary = state.racers[slot]
	if racer.status != "racing":
		return reject("NOT_RACING")
	if number != racer.gates + 1:
		return reject("WRONG_GATE")
	if state.start_tick == 0 or tick < state.start_tick:
		return reject("NOT_STARTED")
	var time: float = (zone_time - state.start_at) * 1000.0
	var fault := _fault_of(racer, time)
	if fault in FINAL_FAULTS and players[slot].is_computer:
		# A computer player gets no answer, so it would send this time for ever.
		_end_for(racer, FINAL_FAULTS[fault])
		return accept()
	if fault:
		return reject(fault)
	racer.gates = number
	racer.time = roundi(time)
	if number == options.course.size() - 1:
		state.limit = mini(state.limit, racer.time + AFTER_WINNER_S * 1000)
		_end_for(racer, "finished")
	return accept()


func do_retire(slot: int, why: String) -> Dictionary:
	if state.racers[slot].status != "racing":
		return reject("NOT_RACING")
	if why not in RETIREMENTS:
		return reject("BAD_REASON")
	_end_for(state.racers[slot], why)
	return accept()


func _computer_move(slot: int, _seen: Dictionary) -> Variant:
	return bot_reports.get(slot) if players[slot].is_computer else null


func _tick() -> void:
	for slot in players.size():
		var racer: Dictionary = state.racers[slot]
		var limit: int = state.limit
		if players[slot].is_computer:
			limit = mini(limit, racer.time + BOT_LEG_S * 1000)
		if _now() > limit + LATE_S * 1000:
			_end_for(racer, "too_slow")


## A racer without a connection flies on, and reports those gates on their return.
func _presence(slot: int, event: String) -> void:
	var racer: Dictionary = state.racers[slot]
	if event == "away":
		if _now() >= racer.excused_until:
			racer.away_from = _now()
		racer.excused_until = 2 * LIMIT_S * 1000
	elif event == "back":
		racer.excused_until = _now() + 2 * LATE_S * 1000
	else:
		_end_for(racer, "left")
		# A match that all people have left would be abandoned, and lose its standings.
		if _people().all(_is_gone):
			for other: Dictionary in state.racers:
				_end_for(other, "too_slow")


func _view(_slot: int) -> Dictionary:
	return _spectator_view()


func _spectator_view() -> Dictionary:
	return {"start_at": state.start_at, "limit": state.limit, "standings": _standings()}


## Whether `course` is a start and 1 to MAX_GATES gates, each apart from the one before.
static func is_course(course: Variant) -> bool:
	if course is not Array or course.size() < 2 or course.size() > MAX_GATES + 1:
		return false
	for index: int in course.size():
		var point: Variant = course[index]
		if point is not Vector2i or maxi(absi(point.x), absi(point.y)) > MAX_COORDINATE:
			return false
		if index > 0 and point == course[index - 1]:
			return false
	return true


## The `id`, `name` and `is_bot` of each of a match's `seats`. Its computers are the first bots.
static func entrants(seats: Array) -> Array[Dictionary]:
	var list: Array[Dictionary] = []
	var number := 0
	for seat: Dictionary in seats:
		if seat.is_computer:
			var bot_name := Bots.NAMES[number % Bots.NAMES.size()]
			list.append({"id": Bots.id_of(number), "name": bot_name, "is_bot": true})
			number += 1
		else:
			list.append({"id": seat.id, "name": seat.name, "is_bot": false})
	return list


func _people() -> Array:
	return players.filter(func(player: Dictionary) -> bool: return not player.is_computer)


func _is_gone(player: Dictionary) -> bool:
	return player.presence in ["left", "timed_out"]


func _has_good_options() -> bool:
	var opened_at: Variant = options.get("opened_at")
	return is_course(options.get("course")) and opened_at is float and is_finite(opened_at)


## Takes the middle clock, so that one wrong game among three can't move the start.
func _fix_start() -> void:
	if state.start_tick > 0:
		return
	var offsets: Array = state.clocks.values()
	offsets.sort()
	state.start_tick = tick + COUNTDOWN_S * TICK_RATE
	state.start_at = offsets[(offsets.size() - 1) >> 1] + float(state.start_tick) / TICK_RATE


## Milliseconds since the start, by the ticks.
func _now() -> int:
	return roundi((tick - state.start_tick) * 1000.0 / TICK_RATE)


## Why this racer can't have reached their next gate at `time`, or "".
func _fault_of(racer: Dictionary, time: float) -> String:
	if time < 0.0:
		return "FALSE_START"
	if time > state.limit:
		return "TOO_SLOW"
	if time - racer.time < _shortest_way_to(racer.gates + 1) / TOP_SPEED * 1000.0:
		return "OVER_TOP_SPEED"
	var last_heard: int = racer.away_from if _now() < racer.excused_until else _now()
	if time < last_heard - LATE_S * 1000:
		return "BACKDATED"
	return "AHEAD" if time > _now() + AHEAD_S * 1000 else ""


## From rim to rim of two gates. Every place at the start is as far from the first gate.
func _shortest_way_to(number: int) -> float:
	var leg: Vector2i = options.course[number] - options.course[number - 1]
	return maxf(sqrt(leg.length_squared()) - GATE_RADIUS * mini(number, 2), 0.0)


func _end_for(racer: Dictionary, status: String) -> void:
	if racer.status != "racing":
		return
	racer.status = status
	if state.racers.any(func(other: Dictionary) -> bool: return other.status == "racing"):
		return
	var standings := _standings()
	var places := range(players.size())
	var scores := range(players.size())
	for row in standings:
		places[row.slot] = row.place
		scores[row.slot] = row.gates
	var gates: int = options.course.size() - 1
	finish({"places": places, "scores": scores, "standings": standings, "gates": gates})


## More gates come first, and then the earlier time at the last of them. Equals share a place.
func _standings() -> Array[Dictionary]:
	var keys: Array[Array] = []
	for slot in players.size():
		keys.append([-state.racers[slot].gates, state.racers[slot].time, slot])
	keys.sort()
	var rows: Array[Dictionary] = []
	var names := entrants(players)
	for key in keys:
		var slot: int = key[2]
		var row := names[slot].merged({"slot": slot})
		row.merge({"status": state.racers[slot].status, "gates": -key[0], "time": key[1]})
		var is_tied: bool = rows and rows[-1].gates == row.gates and rows[-1].time == row.time
		row["place"] = rows[-1].place if is_tied else rows.size() + 1
		rows.append(row)
	return rows
