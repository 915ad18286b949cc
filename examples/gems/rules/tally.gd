class_name Tally
extends RefCounted
## What each player contributes: the `damage` and `kills` of the towers that they made, and the gold
## that they `spent`. A tally has one such entry for each slot, and counts from the match's start.


static func create(slots: int) -> Array:
	var tally := []
	for _slot in slots:
		tally.append({"damage": 0, "kills": 0, "spent": 0})
	return tally


## Has the `total` so far, and as `wave` what has come since the `last` report, which may be {}.
static func report(tally: Array, last: Dictionary, round_number: int) -> Dictionary:
	var wave := tally.duplicate(true)
	for slot in tally.size() if last else 0:
		for key: String in wave[slot]:
			wave[slot][key] -= last.total[slot][key]
	return {"round": round_number, "wave": wave, "total": tally.duplicate(true)}


## What `slot` may still spend, if the `sharers` each get an equal part of all their gold so far.
static func allowance(tally: Array, gold: int, slot: int, sharers: Array) -> int:
	var pool := gold
	for sharer: int in sharers:
		pool += tally[sharer].spent
	return clampi(pool / sharers.size() - tally[slot].spent, 0, gold)
