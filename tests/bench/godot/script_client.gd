extends Node
## The baseline: a typed GDScript client on WebSocketPeer that moves a node for each pilot by
## Hermite interpolation. It does no more: no defaults, no checks, a fixed delay and no blending.

const DELAY_S := 0.15
const MAX_EXTRAPOLATION_S := 1.0
const PING_INTERVAL_S := 2.0
const MAX_KEYS := 20

var _socket := WebSocketPeer.new()
var _greetings: Array[Dictionary]
var _wings: Dictionary[String, Wing] = {}
var _bots: Dictionary[String, Dictionary] = {}
var _clock_offset := 0.0
var _next_ping := 0.0


class Keyframe:
	var t: float
	var pos: Vector3
	var vel: Vector3
	var rot: Quaternion
	var phase: String


class Wing:
	extends Node3D
	var keys: Array[Keyframe] = []
	var looks: Dictionary


func _init(address: String, code: String) -> void:
	_socket.connect_to_url("ws://%s/v1/ws" % address)
	_greetings = [{"hello": {"name": "Viewer"}}, {"joinZone": {"code": code}}]


func _process(_delta: float) -> void:
	_socket.poll()
	if _socket.get_ready_state() != WebSocketPeer.STATE_OPEN:
		return
	var now := Time.get_ticks_usec() / 1e6
	while _greetings:
		_socket.send_text(JSON.stringify(_greetings.pop_front()))
	if now > _next_ping:
		_next_ping = now + PING_INTERVAL_S
		_socket.send_text(JSON.stringify({"ping": {"clientTime": now}}))
	while _socket.get_available_packet_count() > 0:
		var frame: Dictionary = JSON.parse_string(_socket.get_packet().get_string_from_utf8())
		if frame.has("pilotState"):
			_receive(frame.fromId, frame.pilotState)
		elif frame.has("zoneState"):
			_clock_offset = frame.zoneState.clock - now
	var time := now + _clock_offset - DELAY_S
	for wing: Wing in _wings.values():
		_move(wing, time)


func get_pilot_ids() -> Array:
	return _wings.keys()


## The pose, velocity and phase of one pilot at this moment, for a game that places its own wings.
func sample(id: String) -> Dictionary:
	var keys := _wings[id].keys
	var time := Time.get_ticks_usec() / 1e6 + _clock_offset - DELAY_S
	var index := keys.size() - 1
	while index > 0 and keys[index].t > time:
		index -= 1
	var from := keys[index]
	if index == keys.size() - 1 or time < from.t:
		var ahead := clampf(time - from.t, 0.0, MAX_EXTRAPOLATION_S)
		var pose := Transform3D(Basis(from.rot), from.pos + from.vel * ahead)
		return {"pose": pose, "vel": from.vel, "phase": from.phase}
	var to := keys[index + 1]
	var span := to.t - from.t
	var weight := (time - from.t) / span
	var pos := from.pos.bezier_interpolate(
		from.pos + from.vel * span / 3.0, to.pos - to.vel * span / 3.0, to.pos, weight
	)
	return {
		"pose": Transform3D(Basis(from.rot.slerp(to.rot, weight)), pos),
		"vel": from.vel.lerp(to.vel, weight),
		"phase": from.phase,
	}


## It only keeps the state. Making a message of it, ten times a second, is left out.
func send_bot_state(
	id: String,
	pos: Vector3,
	rot: Quaternion,
	vel: Vector3,
	phase: String,
	bot_name: String,
	wing: String,
	colors: Variant = null
) -> void:
	_bots[id] = {
		"pos": pos,
		"rot": rot,
		"vel": vel,
		"phase": phase,
		"name": bot_name,
		"wing": wing,
		"colors": colors,
	}


func _receive(sender: String, state: Dictionary) -> void:
	var id: String = state.pilotId if state.has("isBot") else sender
	var wing: Wing = _wings.get(id)
	if wing == null:
		wing = Wing.new()
		_wings[id] = wing
		add_child(wing)
	var key := Keyframe.new()
	key.t = state.get("t", 0.0)
	key.pos = _vector(state.pos)
	key.vel = _vector(state.vel)
	var rot: Dictionary = state.rot
	key.rot = (
		Quaternion(rot.get("x", 0.0), rot.get("y", 0.0), rot.get("z", 0.0), rot.get("w", 0.0))
		. normalized()
	)
	key.phase = state.get("phase", wing.keys[-1].phase if wing.keys else "")
	wing.keys.append(key)
	if wing.keys.size() > MAX_KEYS:
		wing.keys.pop_front()
	if state.has("wing"):
		wing.looks = state


func _move(wing: Wing, time: float) -> void:
	var keys := wing.keys
	while keys.size() > 1 and keys[1].t <= time:
		keys.pop_front()
	var from := keys[0]
	if keys.size() == 1 or time < from.t:
		var ahead := clampf(time - from.t, 0.0, MAX_EXTRAPOLATION_S)
		wing.global_transform = Transform3D(Basis(from.rot), from.pos + from.vel * ahead)
		return
	var to := keys[1]
	var span := to.t - from.t
	var weight := (time - from.t) / span
	# This Bézier curve is the Hermite curve, and the engine computes it natively.
	var pos := from.pos.bezier_interpolate(
		from.pos + from.vel * span / 3.0, to.pos - to.vel * span / 3.0, to.pos, weight
	)
	wing.global_transform = Transform3D(Basis(from.rot.slerp(to.rot, weight)), pos)


static func _vector(axes: Dictionary) -> Vector3:
	return Vector3(axes.get("x", 0.0), axes.get("y", 0.0), axes.get("z", 0.0))
