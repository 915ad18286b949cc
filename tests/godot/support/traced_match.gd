extends "res://addons/deltaplan_net/net_match.gd"
## A match node that keeps what its signals have told it.

var phases = []
var notices = []
var saved = []
var results = []
## `[code, text]`
var errors = []
var view_count = 0


func _init():
	phase_changed.connect(func(next): phases.append(next))
	view_changed.connect(func(): view_count += 1)
	notified.connect(func(notice, data): notices.append([notice, data]))
	command_saved.connect(func(id): saved.append(id))
	finished.connect(func(last): results.append(last))
	match_error.connect(func(code, text): errors.append([code, text]))
