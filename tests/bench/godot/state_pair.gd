extends Node
## A pilot who sends states, and another who notes when they come. Both are the addon's client on
## the lane, or both are GDScript on WebSocketPeer.

const Crowd := preload("res://crowd.gd")

const FRAMES_PER_S := 60
const FRAMES_PER_CHECK := 15

## In milliseconds, by kind.
var samples: Dictionary[String, Array] = {}

var _frames_per_state: int
var _ends: Array[Node] = []
## When the newest state was sent, and the same for the last one that a frame has shown.
var _newest := 0.0
var _shown := 0.0
var _shown_at := 0.0
var _last_frame := 0.0


class AddonEnd:
	extends Node
	signal heard(time: float)
	var _client := NetClientNode.new()
	var _zone := NetZoneNode.new()

	func enter(address: String, code: String) -> String:
		_zone.setup(_client)
		_zone.remember_seat = false
		add_child(_client)
		add_child(_zone)
		_client.message.connect(_hear)
		if code:
			_zone.join(code, "Guest", address)
		else:
			_zone.create({}, "Host", address)
		while not is_on_its_path():
			await get_tree().process_frame
		return _zone.code

	func is_on_its_path() -> bool:
		return _client.get_stats().path == "udp"

	func send(state: Dictionary) -> void:
		_client.send("pilotState", state)

	func _hear(type: String, data: Dictionary, _from_id: String) -> void:
		if type == "pilotState":
			heard.emit(data.t)


## The relay gathers pilots' states for 30 ms, so what changes in every frame goes as calls.
class CallEnd:
	extends AddonEnd

	func enter(address: String, code: String) -> String:
		var entered: String = await super(address, code)
		get_tree().set_multiplayer(SceneMultiplayer.new(), get_path())
		multiplayer.multiplayer_peer = _zone.get_multiplayer_peer()
		return entered

	func send(state: Dictionary) -> void:
		if multiplayer.get_peers():
			_take.rpc(state.t, state.pos, state.rot, state.vel)

	@rpc("unreliable")
	func _take(time: float, _pos: Vector3, _rot: Quaternion, _vel: Vector3) -> void:
		heard.emit(time)


class ScriptEnd:
	extends Node
	signal heard(time: float)
	signal entered(code: String)
	var _socket := WebSocketPeer.new()

	func enter(address: String, code: String) -> String:
		_socket.connect_to_url("ws://%s/v1/ws" % address)
		while not is_on_its_path():
			await get_tree().process_frame
		_socket.send_text(JSON.stringify({"hello": {"name": "Pilot"}}))
		var request := {"joinZone": {"code": code}} if code else {"createZone": {}}
		_socket.send_text(JSON.stringify(request))
		return await entered

	func is_on_its_path() -> bool:
		return _socket.get_ready_state() == WebSocketPeer.STATE_OPEN

	func send(state: Dictionary) -> void:
		var plain := {"t": state.t}
		for key: String in ["pos", "vel", "rot"]:
			plain[key] = {}
			for axis: String in ["x", "y", "z", "w"] if key == "rot" else ["x", "y", "z"]:
				plain[key][axis] = snappedf(state[key][axis], 0.001)
		_socket.send_text(JSON.stringify({"pilotState": plain}))

	func _process(_delta: float) -> void:
		_socket.poll()
		while _socket.get_available_packet_count() > 0:
			var frame: Dictionary = JSON.parse_string(_socket.get_packet().get_string_from_utf8())
			if frame.has("pilotState"):
				heard.emit(frame.pilotState.t)
			elif frame.has("zoneJoined"):
				entered.emit(frame.zoneJoined.code)


func _init(way: String, rate: int) -> void:
	name = "%s-%d" % [way, rate]
	_frames_per_state = roundi(float(FRAMES_PER_S) / rate)
	# It runs after both ends have read what has come.
	process_priority = 1
	for _end in 2:
		if way == "script":
			_ends.append(ScriptEnd.new())
		else:
			_ends.append(CallEnd.new() if rate == FRAMES_PER_S else AddonEnd.new())
		add_child(_ends[-1])
	_ends[1].heard.connect(func(time: float) -> void: _newest = maxf(_newest, time))


func _ready() -> void:
	set_process(false)


func _process(_delta: float) -> void:
	var now := _now()
	_sample("frame", now - _last_frame)
	_last_frame = now
	# Those that come in one frame are one change on the screen.
	if _newest > _shown:
		_sample("gap", now - _shown_at)
		_sample("age", now - _newest)
		_shown = _newest
		_shown_at = now
	if Engine.get_process_frames() % _frames_per_state == 0:
		_ends[0].send(Crowd.state(1, now, false))
	if Engine.get_process_frames() % FRAMES_PER_CHECK == 0:
		for end in _ends:
			samples.get_or_add("on_path", []).append(int(end.is_on_its_path()))


func begin(address: String) -> void:
	await _ends[1].enter(address, await _ends[0].enter(address, ""))
	set_process(true)


## A gap that still lasts counts too.
func close_gap() -> void:
	_sample("gap", _now() - _shown_at)


func _now() -> float:
	return Time.get_ticks_usec() / 1e6


func _sample(kind: String, seconds: float) -> void:
	samples.get_or_add(kind, []).append(snappedf(seconds * 1000.0, 0.01))
