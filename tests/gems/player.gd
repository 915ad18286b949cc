extends "res://autoplay.gd"
## A player of the end-to-end run. It also prints each new authority, and its traffic.

const WINDOW_S = 5.0

var _epoch = 0
## The time and the totals of bytes, over the last window.
var _readings = []
var _busiest = {"down": 0.0, "up": 0.0}


func _ready():
	Engine.max_fps = 20
	super()


func _process(delta):
	super(delta)
	if NetMatch.phase == "running" and NetMatch.epoch != _epoch:
		_epoch = NetMatch.epoch
		var moment = [_epoch, NetMatch.view.round, NetMatch.view.stage]
		print("epoch %d begins in round %d, stage %s" % moment)
	_read_traffic()


func _exit_tree():
	print("traffic: ", JSON.stringify(_busiest))


## The authority sends everyone's views, so the budget of a player is not for it.
func _read_traffic():
	var is_authority = NetZone.is_leader() and not NetMatch.is_on_worker
	if is_authority or NetMatch.phase not in ["loading", "running", "recovering"]:
		_readings.clear()
		return
	var stats = NetClient.get_stats()
	_readings.append(Vector3(Time.get_ticks_msec() / 1000.0, stats.bytes_in, stats.bytes_out))
	while _readings[-1].x - _readings[0].x >= WINDOW_S:
		var passed = _readings[-1] - _readings.pop_front()
		_busiest.down = maxf(_busiest.down, passed.y / passed.x / 1000.0)
		_busiest.up = maxf(_busiest.up, passed.z / passed.x / 1000.0)
