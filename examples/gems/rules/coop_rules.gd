class_name CoopRules
extends GemsRules
## Co-op: one board, one castle and one purse. The options are `waves`, `shared_control`,
## `equal_shares`, `ranked`, and those of `Difficulty`.

const NAME := "gems_coop"
const COUNTDOWN_TICKS := 3 * TICK_RATE
const SCORE_A_WAVE := 100
## For one to four players. A small team places fewer gems, so its maze grows more slowly.
const STARTING_STONES: Array[int] = [32, 16, 8, 0]
## The layer's own limit comes a minute later, because it would give no score.
const LIMIT_S := 8 * 3600 - 60


func _info() -> Dictionary:
	return super().merged({"name": NAME, "min_players": 1, "time_limit_s": LIMIT_S + 60})


func _setup() -> void:
	_begin(1, 0 if _is_old() else STARTING_STONES[players.size() - 1])


func _tick() -> void:
	super()
	if tick >= LIMIT_S * TICK_RATE and not _is_old():
		_end("time_limit", state.round - int(state.stage != "respite"))


func _view(slot: int) -> Dictionary:
	var view := super(slot)
	if slot >= 0 and _has_shares():
		view.seats[slot].allowance = _allowance(slot)
	return view


func _presence(slot: int, event: String) -> void:
	if event == "away":
		return
	state.seats[slot].is_gone = event != "back"
	if event != "back" and state.stage == "build":
		_resolve_automatically(slot)
		_readiness_changed()
	_pass_towers_on()


## The leader chooses the options, so they may hold anything. `Waves.LAST` is endless play.
static func waves_in(given: Dictionary) -> int:
	var waves: Variant = given.get("waves")
	return clampi(waves, 1, Waves.LAST) if waves is int else Waves.LAST_CALM


static func is_shared_in(given: Dictionary) -> bool:
	return is_same(given.get("shared_control"), true)


static func has_shares_in(given: Dictionary) -> bool:
	return is_same(given.get("equal_shares"), true)


static func scaling_in(given: Dictionary, team_size: int) -> Dictionary:
	return Difficulty.scaling(Difficulty.level_in(given), Difficulty.profile_in(given), team_size)


static func leaderboard_in(given: Dictionary) -> String:
	var length := "endless" if waves_in(given) == Waves.LAST else "%d waves" % waves_in(given)
	return Difficulty.leaderboard(length, Difficulty.level_in(given), Difficulty.profile_in(given))


static func may_use(given: Dictionary, slot: int, tower: Dictionary) -> bool:
	return is_shared_in(given) or tower.owner == slot or tower.get("granted_to") == slot


## Shows the allies a passing marker. It changes nothing on the board.
func do_highlight(slot: int, cell: Vector2i) -> Dictionary:
	if not Maze.has(cell):
		return reject("BAD_CELL")
	if not _may_chatter(slot):
		return reject("TOO_CHATTY")
	notify("highlighted", {"slot": slot, "cell": cell}, range(players.size()))
	return accept()


## Asks a tower's owner for leave to use it up in this round.
func do_request(slot: int, cell: Vector2i) -> Dictionary:
	var tower: Dictionary = _board_of(slot).towers.get(cell, {})
	var refusal := _why_not_building(slot) if tower else "NO_TOWER"
	if refusal:
		return reject(refusal)
	if _may_use(slot, tower) or state.seats[slot].is_resolved:
		return reject("NO_NEED")
	if "asked_by" in tower or "granted_to" in tower:
		return reject("ALREADY_ASKED")
	if not _may_chatter(slot):
		return reject("TOO_CHATTY")
	tower.asked_by = slot
	return accept()


## `asker` is named, so that an answer never reaches a request which the owner hasn't seen.
func do_answer(slot: int, cell: Vector2i, asker: int, grants: bool) -> Dictionary:
	var tower: Dictionary = _board_of(slot).towers.get(cell, {})
	if tower.get("asked_by") != asker:
		return reject("NO_REQUEST")
	if tower.owner != slot:
		return reject("NOT_YOUR_TOWER")
	tower.erase("asked_by")
	if grants:
		tower.granted_to = asker
	notify("answered", {"slot": slot, "grants": grants}, [asker])
	return accept()


func _scaling() -> Dictionary:
	return scaling_in(_known_options(), players.size())


func _has_shares() -> bool:
	return has_shares_in(options) and "tally" in state


## Those who are gone or idle have no share, or their gold would be lost to the team.
func _allowance(slot: int) -> int:
	if not _has_shares():
		return super(slot)
	var shares := func(other: int) -> bool:
		return other == slot or not (state.seats[other].is_gone or "is_idle" in state.seats[other])
	return Tally.allowance(state.tally, super(slot), slot, range(players.size()).filter(shares))


func _deck_of(slot: int) -> int:
	return slot


func _may_use(slot: int, tower: Dictionary) -> bool:
	return may_use(options, slot, tower)


func _begin_round() -> void:
	super()
	_pass_towers_on()
	_readiness_changed()


## Whatever the player has asked for or been granted ends with their choice.
func _keep(slot: int, cell: Vector2i, parts: Array[Vector2i], is_automatic: bool) -> void:
	super(slot, cell, parts, is_automatic)
	for tower: Dictionary in _board_of(slot).towers.values():
		for key: String in ["asked_by", "granted_to"]:
			if tower.get(key) == slot:
				tower.erase(key)


func _readiness_changed() -> void:
	if not _are_all_ready():
		state.deadline = _review_patience()
	elif state.deadline == NO_DEADLINE or state.deadline > _now() + COUNTDOWN_TICKS:
		state.deadline = _now() + COUNTDOWN_TICKS


func _judge() -> void:
	if state.boards[0].lives == 0:
		_end("defeat", state.round - 1)
	elif _is_wave_over() and state.round == waves_in(_known_options()):
		_end("victory", state.round)
	elif _is_wave_over():
		_end_wave()


func _end(outcome: String, waves_held: int) -> void:
	var scores := []
	scores.resize(players.size())
	scores.fill(SCORE_A_WAVE * waves_held + state.boards[0].lives)
	var mode := leaderboard_in(_known_options())
	_finish({"outcome": outcome, "scores": scores, "waves": waves_held, "mode": mode})


## The towers of those who are gone pass to the first ally who is there, or else only away.
func _pass_towers_on() -> void:
	var stays := func(slot: int) -> bool: return not state.seats[slot].is_gone
	var is_here := func(slot: int) -> bool: return players[slot].presence == "present"
	var heirs := range(players.size()).filter(stays)
	heirs = heirs.filter(is_here) + heirs
	for tower: Dictionary in state.boards[0].towers.values():
		if heirs and not stays.call(tower.owner):
			tower.owner = heirs[0]
			if tower.get("asked_by") == tower.owner:
				tower.erase("asked_by")
