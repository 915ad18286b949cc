extends "res://rules.gd"
## Arena's rules, which count their hits and the time of their predicted steps, and end when told.

static var predicting_us = 0
## `[tick, slot, target]`
static var hits = []


func _predict(slot):
	var began = Time.get_ticks_usec()
	super(slot)
	if is_predicting:
		predicting_us += Time.get_ticks_usec() - began


func _hit(slot, target):
	if state.ships.has(target):
		hits.append([tick, slot, target])
	super(slot, target)


func do_end(_slot):
	finish()
	return accept()
