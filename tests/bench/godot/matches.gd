extends "res://bench.gd"
## What a match costs its leader and a guest, over the last two windows of its `seconds`. In the
## first only views travel, and in the second the guest also sends commands.

const Siege := preload("res://siege.gd")
const WINDOW_S := 14.0

var _match := NetMatchNode.new()
var _views := 0
var _compared := {}
var _comparing_us := 0


func _init() -> void:
	add_child(_match)
	_match.add_rules(Siege)
	_match.set_ready(true)
	_match.view_changed.connect(_count_view)


## Microseconds for each view: the layer's, and those of a comparison in GDScript. Then the layer's
## microseconds in its worst frame, and the bytes of the state and of the replay.
func leader(size: String, seconds: String) -> Array:
	NetZone.create({}, "Leader")
	print("zone: ", await NetZone.zone_entered)
	_match.open("siege", {"size": int(size)})
	var figures := await _measure_views(float(seconds))
	await _match.finished
	var replay: PackedByteArray = await _match.get_replay()
	return figures + [var_to_bytes(_match.view).size(), replay.size()]


## The first three of these, and then the median and the longest seconds until an answer.
func guest(code: String, address: String, seconds: String) -> Array:
	NetZone.join(code, "Guest", address)
	var figures := await _measure_views(float(seconds))
	var waits: Array[float] = []
	while _match.match_time() < float(seconds):
		await get_tree().create_timer(randf_range(0.05, 0.15)).timeout
		var began := Time.get_ticks_usec()
		await _match.command("upgrade", [waits.size() % 60])
		waits.append((Time.get_ticks_usec() - began) / 1e6)
	waits.sort()
	print("done")
	await get_tree().create_timer(1.0).timeout
	NetZone.leave_zone()
	return figures + [waits[waits.size() >> 1], waits[-1]]


func _measure_views(seconds: float) -> Array:
	while _match.match_time() < seconds - 2.0 * WINDOW_S:
		await get_tree().process_frame
	print("measuring")
	var first_view := _views
	var total := 0.0
	var worst := 0.0
	_compared = _match.view.duplicate(true)
	while _match.match_time() < seconds - WINDOW_S:
		Siege.ticking_us = 0
		var frame: float = (await _stopwatch.measure(1))[0] - Siege.ticking_us
		total += frame
		worst = maxf(worst, frame)
		if _compared.enemies != _match.view.enemies:
			_time_comparison()
	var views := float(_views - first_view)
	return [total / views, _comparing_us / views, worst]


func _count_view() -> void:
	_views += 1


## It runs outside the stopwatch's lap. The copy is not timed, though a script would need one.
func _time_comparison() -> void:
	var view := _match.view.duplicate(true)
	var began := Time.get_ticks_usec()
	_difference(_compared, view)
	_comparing_us += Time.get_ticks_usec() - began
	_compared = view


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
