extends Node
## Two guests who call each other. Its arguments are the peer, `zone` or `websocket`; the frame
## rate; the calls in a frame; and a zone's code, without which it is the server.

const PORT := 8090
const WARM_UP_FRAMES := 120
const FRAMES := 600

var _calls := 0
var _began := 0
var _flush_began := 0
## Of the current frame: the microseconds in the engine's poll and in the calls.
var _spent := Vector2i.ZERO
var _frames := 0
## The sums over the measured frames: the same two, the first with the flush, and whole frames.
var _sums := Vector3.ZERO
var _delays: Array[float] = []


class Finish:
	extends Node
	var lap: Callable

	func _process(_delta: float) -> void:
		lap.call_deferred()


func _ready() -> void:
	var arguments := OS.get_cmdline_user_args()
	var code := arguments[3] if arguments.size() > 3 else ""
	Engine.max_fps = arguments[1].to_int()
	_calls = arguments[2].to_int()
	# The tree would poll before any node can start a clock.
	get_tree().multiplayer_poll = false
	process_priority = -(1 << 30)
	var finish := Finish.new()
	finish.process_priority = 1 << 30
	finish.lap = _lap
	add_child(finish)
	if arguments[0] == "zone":
		NetZone.broadcast_address = "127.0.0.1"
		if code:
			NetZone.join(code, "Guest", "127.0.0.1")
		else:
			NetZone.create({}, "Host")
		multiplayer.multiplayer_peer = NetZone.get_multiplayer_peer()
		await NetZone.wait_for_entry()
	else:
		var peer := WebSocketMultiplayerPeer.new()
		if code:
			peer.create_client("ws://127.0.0.1:%d" % PORT)
		else:
			peer.create_server(PORT, "127.0.0.1")
		multiplayer.multiplayer_peer = peer
	print("code: ", NetZone.code if NetZone.in_zone else "none")


func _process(_delta: float) -> void:
	_began = Time.get_ticks_usec()
	multiplayer.poll()
	_spent = Vector2i(Time.get_ticks_usec() - _began, 0)
	var peers := multiplayer.get_peers()
	if peers.size() < 2 or multiplayer.is_server():
		return
	# A zone's peer sends from a deferred call, which comes between this one and `_lap`.
	_mark.call_deferred()
	var sent_at := Time.get_unix_time_from_system()
	var began := Time.get_ticks_usec()
	for _call in _calls:
		_marker.rpc_id(maxi(peers[0], peers[1]), sent_at, Vector3(12.5, 830.0, -77.25))
	_spent.y = Time.get_ticks_usec() - began


func _mark() -> void:
	_flush_began = Time.get_ticks_usec()


func _lap() -> void:
	var now := Time.get_ticks_usec()
	_frames += int(multiplayer.get_peers().size() == 2)
	if _frames == WARM_UP_FRAMES:
		_delays.clear()
	elif _frames > WARM_UP_FRAMES:
		_sums += Vector3(_spent.x, _spent.y + now - _flush_began, now - _began)
	if _frames == WARM_UP_FRAMES + FRAMES:
		_delays.sort()
		var count := _delays.size()
		var delays := [_delays[count / 2], _delays[count * 99 / 100]] if count else [0, 0]
		var calls := [
			_sums.y / maxi(1, _calls * FRAMES), _sums.x / maxi(1, count), _sums.z / FRAMES
		]
		calls.insert(2, calls[0] + calls[1])
		print("figures: ", " ".join((calls + delays).map(str)))


@rpc("any_peer", "reliable")
func _marker(sent_at: float, _place: Vector3) -> void:
	_delays.append((Time.get_unix_time_from_system() - sent_at) * 1000.0)
