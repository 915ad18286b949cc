class_name Pause
extends RefCounted
## A pause by agreement. It needs everybody's vote, and anybody can end it, so that nobody can hold
## the others up.
##
## While one is asked for or on, the state has `pause`, with the `votes`, `is_on`, and the ticks
## `left` until the request lapses or play goes on. The match's ticks can't stop, so the state
## counts those that were paused, and the game's own clock leaves them out.

const REQUEST_TICKS := 15 * GemsRules.TICK_RATE
const RESUME_TICKS := 3 * GemsRules.TICK_RATE
## A player whose request has failed can't ask again for this long after it.
const COOLDOWN_TICKS := 60 * GemsRules.TICK_RATE
const OPEN_ENDED := -1


static func is_on(state: Dictionary) -> bool:
	return "pause" in state and state.pause.is_on


## Asks or agrees, and returns "" or why it can't.
static func support(state: Dictionary, slot: int, tick: int) -> String:
	if is_on(state):
		return "PAUSED"
	if "pause" not in state:
		if tick < state.seats[slot].get("may_ask_at", 0):
			return "ASKED_LATELY"
		state.seats[slot].may_ask_at = tick + COOLDOWN_TICKS
		state.pause = {"votes": [], "is_on": false, "left": REQUEST_TICKS}
	if slot not in state.pause.votes:
		state.pause.votes.append(slot)
	return ""


## Refuses or withdraws the request, or begins the countdown to play. It returns "" or why it can't.
static func oppose(state: Dictionary) -> String:
	if "pause" not in state or (is_on(state) and state.pause.left != OPEN_ENDED):
		return "NO_REQUEST"
	if is_on(state):
		state.pause.left = RESUME_TICKS
	else:
		state.erase("pause")
	return ""


## Runs in each tick in which the state has `pause`, and returns whether that tick is paused.
static func step(state: Dictionary, voters: Array[int]) -> bool:
	var pause: Dictionary = state.pause
	var has_voted := func(slot: int) -> bool: return slot in pause.votes
	if not pause.is_on and voters and voters.all(has_voted):
		pause.merge({"is_on": true, "left": OPEN_ENDED}, true)
		state.seats[pause.votes[0]].erase("may_ask_at")
	if pause.left != OPEN_ENDED:
		pause.left -= 1
	if pause.left == 0:
		state.erase("pause")
	if pause.is_on:
		state.paused_ticks = state.get("paused_ticks", 0) + 1
	return pause.is_on
