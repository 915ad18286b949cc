class_name Feed
extends RefCounted
## The match that a screen shows: the live one, or a replay.

## Null for the live match.
var replay: NetReplay

## `NetMatch` and a `NetReplay` have the same members for all that is read here.
var _source: Object


func _init(shown: NetReplay = null) -> void:
	replay = shown
	_source = NetMatch if shown == null else shown


func view() -> Dictionary:
	return _source.view


func sample() -> Dictionary:
	return _source.sample()


func options() -> Dictionary:
	return _source.options


func players() -> Array:
	return _source.players


func result() -> Dictionary:
	return _source.result


func is_coop() -> bool:
	return _source.rules_name == CoopRules.NAME


## The slot that this game plays, or -1 if it only watches.
func slot() -> int:
	return NetMatch.slot if replay == null else -1


func name_of(player_slot: int) -> String:
	return players()[player_slot].name


func seat() -> Dictionary:
	return view().seats[slot()] if slot() >= 0 else {}


func is_alive() -> bool:
	return slot() >= 0 and view().boards[seat().board].lives > 0 and result().is_empty()


func is_building() -> bool:
	return is_alive() and view().stage == "build"


func may_pause() -> bool:
	var is_casual := not is_coop() and SurvivorRules.is_casual_in(options())
	return is_alive() and (is_casual or not GemsRules.is_ranked_in(options()))


## The seconds until a player who is away times out, or INF. A replay has no such count.
func away_time_left(player_slot: int) -> float:
	return NetMatch.away_time_left(player_slot) if replay == null else INF


## Until the wave begins by itself, or -1.
func seconds_left() -> int:
	if view().deadline == GemsRules.NO_DEADLINE:
		return -1
	return ceili(float(view().deadline - view().tick) / GemsRules.TICK_RATE)
