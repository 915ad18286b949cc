extends "res://bench.gd"
## What events cost. `way` is `use_zone` or `use_rpc`.

const Talker := preload("res://talker.gd")

var _talkers: Array[Talker] = []


func _ready() -> void:
	get_tree().multiplayer_poll = false
	super()


## Hosts `count` pilots, who talk for ever once another has joined.
func crowd(way: String, count: String) -> Array:
	print("zone: ", await _gather(way, "", int(count)))
	while _talkers.any(func(talker: Talker) -> bool: return talker.pilots() == int(count)):
		await get_tree().process_frame
	_talk(true)
	await tree_exiting
	return []


## Microseconds of the main thread for one event sent and for one received, and in a frame. The
## last two include what a connected game spends in a frame without any event.
func guest(way: String, code: String) -> Array:
	await _gather(way, code, 1)
	var me := _talkers[0]
	await _stopwatch.measure(30)
	_talk(true)
	await _stopwatch.measure(WARM_UP_FRAMES)
	var before := Vector3i(me.sent, me.received, me.sending_us)
	var total := 0.0
	for frame: float in await _stopwatch.measure(FRAMES):
		total += frame
	var spent := Vector3(Vector3i(me.sent, me.received, me.sending_us) - before)
	return [spent.z / spent.x, (total - spent.z) / spent.y, total / FRAMES, spent.y]


## The events that a whole zone has sent in this time, those that arrived, and the faults.
func whole_zone(seconds: String) -> Array:
	await _gather("use_zone", "", 16)
	_talk(true)
	print("talking")
	await get_tree().create_timer(float(seconds)).timeout
	_talk(false)
	print("done")
	await get_tree().create_timer(2.0).timeout
	var sums := Vector3i.ZERO
	for talker in _talkers:
		sums += Vector3i(talker.sent, talker.received, talker.faults)
	return [sums.x, sums.y, sums.z]


func _gather(way: String, code: String, count: int) -> String:
	for _pilot in count:
		var root := Node.new()
		add_child(root)
		_talkers.append(Talker.new())
		_talkers[-1].name = "Talker"
		root.add_child(_talkers[-1])
		code = await _talkers[-1].call(way, code)
	while _talkers.any(func(talker: Talker) -> bool: return talker.pilots() < count):
		await get_tree().process_frame
	return code


func _talk(is_talking: bool) -> void:
	for talker in _talkers:
		talker.is_talking = is_talking
