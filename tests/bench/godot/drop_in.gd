extends "res://bench.gd"
## A full zone on NetClient, LocalServer and LanDiscovery alone, as any release can play it.

const ADDRESS := "127.0.0.1:8080"
const PILOTS := 16
const BOTS := 20
const FRAMES_PER_STATE := 6

var _senders: Array[NetClientNode] = []
var _bots := 0
var _heard := 0
var _sent := 0
var _sending_us := 0


## Microseconds of the mean frame and of one send, and the states heard in a second.
func host() -> Array:
	var server := LocalServer.new()
	add_child(server)
	server.start(8080, "127.0.0.1")
	await _connect(NetClient)
	NetClient.send("createZone", {"zone": {}})
	var code: String = await server.zone_opened
	LanDiscovery.broadcast_address = "127.0.0.1"
	LanDiscovery.start_announcing(func() -> Array: return [{"code": code, "port": 8080}])
	print("zone: ", code)
	_bots = BOTS
	return await _fly()


## The same, for a guest who also keeps the LAN list.
func guest(code: String) -> Array:
	LanDiscovery.start_listening()
	await _connect(NetClient)
	NetClient.send("joinZone", {"code": code})
	return await _fly()


## Takes the other seats, and flies for ever.
func crowd(code: String) -> Array:
	for _pilot in PILOTS - 2:
		var client := NetClientNode.new()
		add_child(client)
		await _connect(client)
		client.send("joinZone", {"code": code})
		_senders.append(client)
	print("flying")
	await tree_exiting
	return []


func _process(_delta: float) -> void:
	var frame := Engine.get_process_frames()
	for index in _senders.size():
		if (frame + index) % FRAMES_PER_STATE == 0:
			for bot in _bots + 1:
				_send(_senders[index], bot, frame / 60.0)


func _send(client: NetClientNode, bot: int, time: float) -> void:
	var state := {
		"pilotId": "bot-%d" % bot if bot else "",
		"isBot": bot > 0,
		"t": snappedf(time, 0.001),
		"pos": {"x": snappedf(time * 9.0, 0.01), "y": 830.25, "z": -77.5 * bot},
		"rot": {"x": 0.1, "y": 0.7, "z": -0.1, "w": 0.7},
		"vel": {"x": 9.0, "y": -1.25, "z": 0.5},
	}
	var began := Time.get_ticks_usec()
	client.send("pilotState", state)
	_sending_us += Time.get_ticks_usec() - began
	_sent += 1


func _connect(client: NetClientNode) -> void:
	client.connect_to_server(ADDRESS, "Pilot")
	await client.connected


func _fly() -> Array:
	var pilots := {}
	NetClient.message.connect(_hear.bind(pilots))
	_senders.append(NetClient)
	while pilots.size() < PILOTS - 1:
		await get_tree().process_frame
	await _stopwatch.measure(WARM_UP_FRAMES)
	print("measuring")
	var before := Vector3i(_sending_us, _sent, _heard)
	var total := 0.0
	for frame: float in await _stopwatch.measure(FRAMES):
		total += frame
	var spent := Vector3(Vector3i(_sending_us, _sent, _heard) - before)
	print("measured")
	# The other measured game may need this one for a little longer.
	await get_tree().create_timer(1.5).timeout
	return [total / FRAMES, spent.x / spent.y, spent.z / FRAMES * 60.0]


func _hear(kind: String, _data: Dictionary, from_id: String, pilots: Dictionary) -> void:
	if kind == "pilotState":
		pilots[from_id] = true
		_heard += 1
