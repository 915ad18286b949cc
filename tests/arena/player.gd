extends Node
## Plays Arena through its own field, with ships that outlast the match. The arguments are the
## server, a code or `leader` or `worker` for a new zone, and how many play. It takes the orders
## `begin`, `report` and `end`.

const Hands = preload("res://tests/hands.gd")
const Screen = preload("res://tests/screen.gd")
const TimedRules = preload("res://tests/timed_rules.gd")

var _hands = Hands.new()
var _screen = Screen.new()
var _orders = 0
var _input
var _began_us = 0
var _waited_us = 0
var _field_began_at = 0.0
var _epoch = 0
## For each frame: the microseconds of the addon, and of the rules among them.
var _frames = []

@onready var _field = $Main/Field


class Probe:
	extends Node
	var action

	func _process(_delta):
		action.call()


func _ready():
	NetMatch.add_rules(TimedRules)
	if NetMatch.is_worker:
		return
	Engine.max_fps = 60
	_field.process_priority = -900
	_add_probe(-2000, _begin_frame)
	_add_probe(-901, _call_addon)
	_add_probe(-899, _end_frame)
	NetMatch.finished.connect(_check_replay)
	var arguments = OS.get_cmdline_user_args()
	NetMatch.computer_count = 0
	if arguments[1] in ["leader", "worker"]:
		NetZone.create({}, "First", arguments[0])
		await NetZone.zone_entered
		NetMatch.open("arena", {"health": 1_000_000}, arguments[1] == "worker")
		print("code: ", NetZone.code)
	else:
		NetZone.join(arguments[1], "Guest", arguments[0])
	while NetMatch.players.size() < int(arguments[2]):
		await NetMatch.players_changed
	NetMatch.set_ready(true)


func _process(_delta):
	if NetMatch.phase == "running" and NetMatch.epoch > _epoch and _screen_is_live():
		_epoch = NetMatch.epoch
		print("playing in epoch %d: %f" % [_epoch, Time.get_unix_time_from_system()])
	var order = OS.get_environment("DELTAPLAN_CUES").path_join(str(_orders + 1))
	if FileAccess.file_exists(order):
		_orders += 1
		call("_" + FileAccess.get_file_as_string(order))


## Whether ticks run, which a view that is newer than the first of its epoch shows.
func _screen_is_live():
	var key = "first_view_%d" % NetMatch.epoch
	if not has_meta(key):
		set_meta(key, NetMatch.view_time)
	return NetMatch.view_time > get_meta(key)


func _add_probe(priority, action):
	var probe = Probe.new()
	probe.action = action
	probe.process_priority = priority
	add_child(probe)


func _begin_frame():
	var now = Time.get_unix_time_from_system()
	if NetMatch.phase == "running" and _hands.play(_field, now):
		_screen.note_press(now)
	TimedRules.predicting_us = 0
	_input = _field.read_input()
	_waited_us = _time_without_core_us()
	_began_us = Time.get_ticks_usec()


## The field's own calls then find their work done, so the time is the addon's alone.
func _call_addon():
	NetMatch.sample()
	NetMatch.set_input(_input)
	NetMatch.predict()
	var passed_us = Time.get_ticks_usec() - _began_us
	var own_us = maxi(0, passed_us - (_time_without_core_us() - _waited_us))
	_frames.append([own_us, mini(own_us, TimedRules.predicting_us)])
	_field_began_at = Time.get_unix_time_from_system()


## All games share one machine, and the time for which this thread waits for a core isn't its own.
func _time_without_core_us():
	var file = FileAccess.open("/proc/thread-self/schedstat", FileAccess.READ)
	return int(file.get_line().get_slice(" ", 1)) / 1000 if file else 0


func _end_frame():
	_screen.look(_field, _hands, [_field_began_at, Time.get_unix_time_from_system()])


func _begin():
	_screen = Screen.new()
	_frames.clear()


func _report():
	var figures = _screen.figures.merged({"slot": NetMatch.slot, "frames": _frames})
	print("report: ", JSON.stringify(figures, "", false, true))


func _end():
	NetMatch.command("end")


func _check_replay(result):
	var replay = (await NetMatch.get_replay()).replay
	TimedRules.hits.clear()
	var check = NetMatch.check_replay(replay)
	var seconds = result.tick / float(NetMatch.tick_rate)
	print("hits: ", TimedRules.hits)
	print("replayed: %s %s %d %s" % [result.hash, check.hash, replay.size() / seconds, check.text])
