extends Node
## The page of `cargo xtask bench browser`. Its arguments are a method, and those of the method.
## Each prints `settled`, and measures between the cues 1 and 2.

const Crowd := preload("res://crowd.gd")
const ScriptClient := preload("res://script_client.gd")
const StatePair := preload("res://state_pair.gd")


func _ready() -> void:
	# The browser paces the frames. With a limit of its own, Godot would spin until each is due.
	Engine.max_fps = 0
	var arguments := Array(OS.get_cmdline_user_args())
	callv(arguments[0], arguments.slice(1))


## Shows a full zone with the client `lane`, `websocket` or `script`. With `none` the page is idle.
func view(client: String, address: String, code: String) -> void:
	if client == "script":
		add_child(ScriptClient.new(address, code))
	elif client != "none":
		NetClient.use_udp = client == "lane"
		NetPilots.pilot_appeared.connect(_add_wing)
		NetZone.join(code, "Viewer", address)
	while not _shows_all(client):
		await get_tree().process_frame
	print("settled")
	await _wait_for_cue(1)
	var began := [Time.get_ticks_usec(), Engine.get_process_frames()]
	await _wait_for_cue(2)
	var seconds: float = (Time.get_ticks_usec() - began[0]) / 1e6
	if not _shows_all(client):
		push_error("a wing stands still, or the client has left its path")
	print("figures: ", seconds, " ", Engine.get_process_frames() - began[1])
	get_tree().quit()


## One pilot's states at each of the `rates`, on the lane and through the script client at once.
func gaps(address: String, rates: String) -> void:
	var pairs: Array[StatePair] = []
	for rate in rates.split(","):
		for way: String in ["lane", "script"]:
			pairs.append(StatePair.new(way, rate.to_int()))
			add_child(pairs[-1])
			await pairs[-1].begin(address)
	print("settled")
	await _wait_for_cue(1)
	for pair in pairs:
		pair.samples.clear()
	await _wait_for_cue(2)
	var report := {}
	for pair in pairs:
		pair.close_gap()
		report[pair.name] = pair.samples
	print("report: ", JSON.stringify(report))


func _shows_all(client: String) -> bool:
	if client == "none":
		return true
	var places := {}
	for wing: Node3D in find_children("", "Node3D", true, false):
		places[wing.position] = true
	var path: String = {"lane": "udp", "websocket": "websocket"}.get(client, "")
	return places.size() == Crowd.PILOTS + Crowd.BOTS and NetClient.get_stats().path == path


func _add_wing(id: String, _is_bot: bool) -> void:
	var wing := Node3D.new()
	add_child(wing)
	NetPilots.follow(id, wing)


func _wait_for_cue(number: int) -> void:
	while JavaScriptBridge.eval("cues[%d]" % number, true) == null:
		await get_tree().create_timer(0.1).timeout
