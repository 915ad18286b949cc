extends Node
## One game of `cargo xtask bench internet`. Its arguments are a method, and those of the method.

const Contender := preload("res://contender.gd")

## Each frame has a length of its own, around that of 60 fps. With equal frames the two games would
## keep one phase to each other, and every delay would be a whole number of frames.
const FPS := Vector2i(55, 65)
const FRAMES_PER_CHECK := 15

var _contenders: Array[Contender] = []
## Printing it takes many frames, so it waits until the other game has ended too.
var _report := {}


func _ready() -> void:
	set_process(false)
	var arguments := Array(OS.get_cmdline_user_args())
	callv(arguments[0], arguments.slice(1))


func _process(_delta: float) -> void:
	Engine.max_fps = randi_range(FPS.x, FPS.y)
	var now := Time.get_unix_time_from_system()
	_contenders.shuffle()
	for contender in _contenders:
		contender.step(now)
		if Engine.get_process_frames() % FRAMES_PER_CHECK == 0:
			contender.samples.get_or_add("on_path", []).append(int(contender.is_on_its_path()))


## Plays in all `ways` at once. `codes` are those that peer 1 has printed, or `-` for peer 1 itself.
## Then it obeys the orders `settle`, `begin`, `end` and `report`.
func play(ways: String, relay: String, host: String, codes: String, poses: String) -> void:
	var own_codes: PackedStringArray = []
	for way in ways.split(","):
		var contender := Contender.new(way)
		get_tree().set_multiplayer(SceneMultiplayer.new(), "%s/%s" % [get_path(), way])
		add_child(contender)
		var code := "" if codes == "-" else codes.get_slice(",", _contenders.size())
		_contenders.append(contender)
		await contender.begin(relay, host, code, poses == "true")
		own_codes.append(contender.zone.code if contender.zone else "none")
	print("codes: ", ",".join(own_codes))
	set_process(true)
	var number := 1
	while true:
		var cue := OS.get_environment("DELTAPLAN_CUES").path_join(str(number))
		if FileAccess.file_exists(cue):
			await _obey(FileAccess.get_file_as_string(cue))
			number += 1
		await get_tree().create_timer(0.1).timeout


## Joins a zone again and again, with the lane on and off in turn. It prints the milliseconds until
## the zone was entered, and until the lane was open.
func enter(relay: String, rounds: String) -> void:
	# Frames of the usual length would hide a difference of several milliseconds.
	Engine.max_fps = 0
	OS.low_processor_usage_mode_sleep_usec = 200
	NetZone.create({}, "Host", relay)
	await NetZone.wait_for_entry()
	var times := {"lane": [], "websocket": [], "open": []}
	for turn in 2 * rounds.to_int():
		var client := NetClientNode.new()
		var zone := NetZoneNode.new()
		client.use_udp = turn % 2 == 0
		zone.setup(client)
		add_child(client)
		client.add_child(zone)
		var began := Time.get_ticks_usec()
		zone.join(NetZone.code, "Guest", relay)
		await zone.zone_entered
		var way := "lane" if client.use_udp else "websocket"
		times[way].append((Time.get_ticks_usec() - began) / 1000.0)
		while client.use_udp and client.get_stats().path != "udp":
			await get_tree().process_frame
		if client.use_udp:
			times.open.append((Time.get_ticks_usec() - began) / 1000.0)
		zone.leave_zone()
		await NetZone.peer_left
		client.queue_free()
	print("times: ", JSON.stringify(times))


func _obey(order: String) -> void:
	match order:
		"settle":
			while not _contenders.all(func(it: Contender) -> bool: return it.is_on_its_path()):
				await get_tree().process_frame
			print("settled")
		"begin":
			for contender in _contenders:
				contender.samples.clear()
		"end":
			for contender in _contenders:
				contender.close_gaps(Time.get_unix_time_from_system())
				_report[contender.way] = contender.samples.duplicate(true)
				_report[contender.way].faults = [contender.faults]
			print("ended")
		"report":
			print("report: ", JSON.stringify(_report))
