extends Node
## The game's own NetClient, with as much as this game calls. It doesn't retry or fill in defaults.

signal connected(reconnect: bool)
signal error(code: String, text: String)
signal message(type: String, data: Dictionary, from_id: String)

enum State { IDLE, CONNECTING, HANDSHAKE, ONLINE }

var state := State.IDLE
var pilot_name := ""

var _socket := WebSocketPeer.new()


static func make_url(address: String) -> String:
	return "ws://%s/v1/ws" % address


func connect_to_server(address: String, own_name: String) -> bool:
	pilot_name = own_name
	_socket = WebSocketPeer.new()
	state = State.CONNECTING
	return _socket.connect_to_url(make_url(address)) == OK


func send(type: String, data: Dictionary = {}) -> bool:
	return state == State.ONLINE and _socket.send_text(JSON.stringify({type: data})) == OK


func _process(_delta: float) -> void:
	if state == State.IDLE:
		return
	_socket.poll()
	if state == State.CONNECTING and _socket.get_ready_state() == WebSocketPeer.STATE_OPEN:
		state = State.HANDSHAKE
		var version: String = ProjectSettings.get_setting("application/config/version")
		_socket.send_text(JSON.stringify({"hello": {"gameVersion": version, "name": pilot_name}}))
	while _socket.get_available_packet_count() > 0:
		var envelope: Variant = JSON.parse_string(_socket.get_packet().get_string_from_utf8())
		if envelope is Dictionary:
			_read(envelope)
	if _socket.get_ready_state() == WebSocketPeer.STATE_CLOSED:
		state = State.IDLE
		error.emit("CONNECT_FAILED", "the connection has closed")


func _read(envelope: Dictionary) -> void:
	for type: String in envelope:
		if envelope[type] is not Dictionary:
			continue
		var data: Dictionary = envelope[type]
		if type == "welcome":
			state = State.ONLINE
			connected.emit(false)
		elif type == "error":
			error.emit(str(data.get("code")).trim_prefix("ERROR_CODE_"), str(data.get("text")))
		message.emit(type, data, str(envelope.get("fromId", "")))
