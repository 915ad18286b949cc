extends "res://bench.gd"
## What a match costs. In a zone, the last two windows of its `seconds` are measured. In the first
## only views travel, and in the second the guest also sends commands.

const Siege := preload("res://siege.gd")
const WINDOW_S := 14.0

var _match := NetMatchNode.new()
var _views := 0


func _init() -> void:
	# The stopwatch leaves out the client and the zone, which run earlier.
	_stopwatch.process_priority = 1
	_match.process_priority = 2
	add_child(_match)
	_match.add_rules(Siege)
	_match.set_ready(true)
	_match.view_changed.connect(_count_view)


## Microseconds to make a view's patch and to apply it, to show that view, and to compare two views
## in GDScript. What a command costs with an empty state is taken off. Then the state's bytes.
func back_to_back(size: String) -> Array:
	_match.play_offline("siege", {"size": int(size)})
	var bytes := var_to_bytes(_match.view).size()
	var whole := _step_often()
	_match.command("clear")
	var empty := _step_often()
	return [whole[0] - empty[0], whole[1] - empty[1], whole[2], bytes]


## Microseconds in a frame with a view, in a comparison in GDScript, in a frame without a view and
## in the worst frame. Then the replay's bytes.
func leader(size: String, seconds: String) -> Array:
	# At one rate the two games' frames would stay in step, at whatever distance they began.
	Engine.max_fps = 61
	NetZone.create({}, "Leader")
	print("zone: ", await NetZone.zone_entered)
	_match.open("siege", {"size": int(size)})
	var figures := await _measure_views(float(seconds))
	await _match.finished
	var replay: PackedByteArray = (await _match.get_replay()).replay
	return figures + [replay.size()]


## The first four of these. Then the seconds until an answer: the median and the longest.
## Then the round trip that the client has measured.
func guest(code: String, address: String, seconds: String) -> Array:
	NetZone.join(code, "Guest", address)
	var figures := await _measure_views(float(seconds))
	print("commanding")
	var waits: Array[float] = []
	while _match.match_time() < float(seconds):
		await get_tree().create_timer(randf_range(0.05, 0.15)).timeout
		var began := Time.get_ticks_usec()
		await _match.command("upgrade", [waits.size() % 60])
		waits.append((Time.get_ticks_usec() - began) / 1e6)
	waits.sort()
	var round_trip_s := NetClient.latency_ms / 1000.0
	print("done")
	await get_tree().create_timer(1.0).timeout
	NetZone.leave_zone()
	return figures + [waits[waits.size() >> 1], waits[-1], round_trip_s]


func _step_often() -> Array:
	var laps: Array[Array] = [[], [], []]
	for _step in 1000:
		var old := _match.view
		Siege.ticking_us = 0
		var times: Array[int] = [Time.get_ticks_usec()]
		_match.command("step")
		times.append(Time.get_ticks_usec())
		# Any call that takes effect at once also delivers the view.
		_match.set_ready(true)
		times.append(Time.get_ticks_usec())
		_difference(old, _match.view)
		times.append(Time.get_ticks_usec())
		times[0] += Siege.ticking_us
		for index in 3:
			laps[index].append(times[index + 1] - times[index])
	return laps.map(_median)


func _measure_views(seconds: float) -> Array:
	while _match.match_time() < seconds - 2.0 * WINDOW_S:
		await get_tree().process_frame
	print("measuring")
	var with_view: Array[float] = []
	var without: Array[float] = []
	var comparisons: Array[float] = []
	var copies: Array[Dictionary] = []
	while _match.match_time() < seconds - WINDOW_S:
		var views := _views
		Siege.ticking_us = 0
		var frame: float = (await _stopwatch.measure(1))[0] - Siege.ticking_us
		(with_view if _views > views else without).append(frame)
		# A comparison has a frame of its own, so that it finds the caches as the layer does.
		if _views > views:
			copies.append(_match.view.duplicate(true))
		elif copies.size() > 1:
			var began := Time.get_ticks_usec()
			_difference(copies[-2], copies[-1])
			comparisons.append(Time.get_ticks_usec() - began)
			copies = [copies[-1]]
	var worst: float = (with_view + without).max()
	return [_median(with_view), _median(comparisons), _median(without), worst]


func _count_view() -> void:
	_views += 1


func _median(values: Array) -> float:
	values.sort()
	return values[values.size() >> 1]


func _difference(old: Dictionary, new: Dictionary) -> Dictionary:
	var changes := {}
	for key: Variant in new:
		var value: Variant = new[key]
		var was: Variant = old.get(key)
		if value is Dictionary and was is Dictionary:
			var inner := _difference(was, value)
			if inner:
				changes[key] = inner
		elif typeof(value) != typeof(was) or value != was:
			changes[key] = value
	return changes
