class_name NetMatchRules
extends RefCounted
## A game's rules, which one process runs for all players. Extend it, and give the script to
## [method NetMatchNode.add_rules].
##
## A method [code]do_NAME(slot: int, ...)[/code] is a command. Its typed parameters are checked
## before it runs, and it returns [method accept] or [method reject]. Keep everything in
## [member state], and take chance only from this class's methods: another game may have to go on
## from the state and the players' moves.

@warning_ignore_start("inferred_declaration")

const _NET_EVERYONE: Array = ["everyone"]
const _NET_FLOAT_STEPS: int = 1 << 53

## The only state. It holds no Object, and no Array or Dictionary twice.
var state: Dictionary = {}
## How many ticks have begun.
var tick: int = 0
## How many ticks there are in a second.
var tick_rate: int = 0
## What the match was opened with. It is read-only.
var options: Dictionary = {}
## Who holds each slot: [code]id[/code], [code]name[/code], a ticket's [code]player_id[/code],
## [code]is_computer[/code], [code]choice[/code], [code]last_slot[/code], and [code]presence[/code],
## which is present, away, left or timed_out. It is read-only.
var players: Array[Dictionary] = []
## What each slot holds in this tick, in the form of the [code]input[/code] of [method _info]. It is
## read-only.
var inputs: Array = []
## The result of the match before this one, if that had these rules and was finished. Each player's
## [code]last_slot[/code] is their slot in it, or -1. It is read-only.
var last_result: Dictionary = {}
## Whether this instance only predicts, in a player's game. [member state] is then their view.
var is_predicting: bool = false

var _net_version: String
var _net_services: Callable
var _net_effects: Array = []


## Returns [code]name[/code], and any of [code]version[/code], [code]replay_versions[/code],
## [code]min_players[/code], [code]max_players[/code], [code]choices[/code], [code]tick_rate[/code],
## [code]input[/code], [code]view_rate[/code], [code]rewind_s[/code], [code]modes[/code],
## [code]ladder[/code], [code]ready_timeout_s[/code], [code]loading_timeout_s[/code],
## [code]away_timeout_s[/code] and [code]time_limit_s[/code].
func _info() -> Dictionary:
	return {}


## Builds the state.
func _setup() -> void:
	pass


## Advances the state by one tick.
func _tick() -> void:
	pass


## Does to the state what that slot's own input does in one tick. Call it from [method _tick] for
## each slot. With it, [method NetMatchNode.predict] runs it and the commands on a player's view.
@warning_ignore("unused_parameter")
func _predict(slot: int) -> void:  # gdlint: ignore=unused-argument
	pass


## Returns the move of a computer player, or of a player who isn't there: an input, a command as
## [code][name, args][/code], or null. It runs ten times a second, and [member state] is empty.
@warning_ignore("unused_parameter")
func _computer_move(slot: int, view: Dictionary) -> Variant:  # gdlint: ignore=unused-argument
	return null


## Returns whether a latecomer may have that slot now, without changing the state. It is a new one,
## or a computer's, or that of a player who has left or timed out.
@warning_ignore("unused_parameter")
func _can_join(slot: int) -> bool:  # gdlint: ignore=unused-argument
	return false


## Returns what is wrong with the state, or an empty text. Check mode calls it after every step.
func _check_invariants() -> String:
	return ""


## Returns what a slot may see, without changing the state.
@warning_ignore("unused_parameter")
func _view(slot: int) -> Dictionary:  # gdlint: ignore=unused-argument
	return state


## Returns what spectators may see. Without it they see the whole state, or nothing at all if the
## rules have a [method _view].
func _spectator_view() -> Dictionary:
	return {}


## A player has joined, is away, is back, has left or has timed_out. Unless this is overridden, one
## who has left or timed out forfeits the match, so that nobody waits for their move.
func _presence(slot: int, event: String) -> void:
	if event in ["left", "timed_out"]:
		var place := func(other: int) -> int: return players.size() if other == slot else 1
		finish({"outcome": "forfeit", "places": range(players.size()).map(place)})


## Builds caches from the state. It runs after [method _setup], after a call has been undone, and
## on a new authority.
func _restored() -> void:
	pass


## Return it from a command to keep its changes. The sender gets [param data].
func accept(data: Variant = null) -> Dictionary:
	return {"accepted": true, "data": data}


## Return it from a command to undo its changes. The sender gets [param reason].
func reject(reason: String) -> Dictionary:
	return {"accepted": false, "reason": reason}


## A random int from [param from] to [param to], both included.
func random_int(from: int, to: int) -> int:
	return _net_services.call("random_int", from, to)


## A random float from [param from] up to [param to].
func random_float(from: float, to: float) -> float:
	return from + (to - from) * random_int(0, _NET_FLOAT_STEPS - 1) / _NET_FLOAT_STEPS


## A random one of [param items], which must not be empty.
func random_pick(items: Array) -> Variant:
	return items[random_int(0, items.size() - 1)]


## A copy of [param items] in a random order.
func shuffled(items: Array) -> Array:
	var copy := items.duplicate()
	for index: int in range(copy.size() - 1, 0, -1):
		var other := random_int(0, index)
		var item: Variant = copy[index]
		copy[index] = copy[other]
		copy[other] = item
	return copy


## A number from 0 to [param n] - 1, from the match's secret seed and [param key] alone. The same
## key gives the same number, so it suits what must not depend on the order of moves.
func roll(key: Array, n: int) -> int:
	return _net_services.call("roll", key, n)


## The state as that slot's screen showed it when its player gave this tick's input, at most
## [code]rewind_s[/code] ago: [code]from[/code], [code]to[/code] and [code]weight[/code], as in
## [method NetMatchNode.sample]. It is read-only.
func rewind(slot: int) -> Dictionary:
	var past: Variant = _net_services.call("rewind", slot, null)
	return past if past else {"from": state, "to": state, "weight": 1.0}


## The version of the rules that the match is played by. In a replay it may be one of
## [code]replay_versions[/code].
func match_version() -> String:
	return _net_version


## Calls a method of these rules, given as itself or by name, after so many ticks. The timer is
## saved with the state.
func after(ticks: int, method: Variant, args: Array = []) -> void:
	_net_effects.append(["after"] + _net_timer(method, args) + [ticks])


## Cancels each timer of that method whose arguments begin with [param args].
func cancel_timer(method: Variant, args: Array = []) -> void:
	_net_effects.append(["cancel"] + _net_timer(method, args))


## The ticks until the first timer of that method whose arguments begin with [param args], or -1 if
## there is none.
func ticks_left(method: Variant, args: Array = []) -> int:
	return _net_services.callv(["ticks_left"] + _net_timer(method, args))


## Sends a passing notice to everyone, or only to [param slots], in which -1 is the spectators. An
## empty Array reaches nobody.
func notify(name: String, data: Variant = null, slots: Array = _NET_EVERYONE) -> void:
	_net_effects.append(["notify", name, data, slots, slots == _NET_EVERYONE].duplicate(true))


## Ends the match once this call returns. [param result] may have [code]places[/code] and
## [code]scores[/code] by slot, an [code]outcome[/code], a [code]reason[/code] and keys of your own.
## On a worker, [code]mode[/code], [code]team_size[/code] and [code]is_ranked[/code] choose the
## leaderboard, and the slots in [code]excused[/code] keep their places if they have left.
func finish(result: Dictionary = {}) -> void:
	_net_effects.append(["finish", result.duplicate(true)])


## Asks for a checkpoint once this call returns. Otherwise there is one every 5 s.
func checkpoint() -> void:
	_net_effects.append(["checkpoint"])


func _net_timer(method: Variant, args: Array) -> Array:
	var name := str(method)
	if method is Callable:
		var callable: Callable = method
		if callable.get_object() == self:
			name = callable.get_method()
		args = args + callable.get_bound_arguments()
	return [name, args.duplicate(true)]
