extends "res://rules.gd"
## Arena's rules, which count the time of their predicted steps, and end when a player says so.

static var predicting_us = 0


func _predict(slot):
	var began = Time.get_ticks_usec()
	super(slot)
	if is_predicting:
		predicting_us += Time.get_ticks_usec() - began


func do_end(_slot):
	finish()
	return accept()
