extends Node
## The game's own LocalServer, with as much as this game calls: one zone, and its pilots' states.
## It has no `class_name`, which would clash with the library's class.

var port := 0

var _listener := TCPServer.new()
## The `id`, `name` and `joinOrder` of each connection's pilot, as far as they are known.
var _pilots: Dictionary[WebSocketPeer, Dictionary] = {}
var _members: Array[WebSocketPeer] = []
var _code := str(randi_range(1000, 9999))
var _counter := 0


func start(wanted_port: int, bind: String) -> Error:
	var outcome := _listener.listen(wanted_port, bind)
	port = _listener.get_local_port() if outcome == OK else 0
	return outcome


func zones_info() -> Array:
	return [{"code": _code, "port": port}] if _members else []


func _process(_delta: float) -> void:
	while _listener.is_connection_available():
		var socket := WebSocketPeer.new()
		socket.accept_stream(_listener.take_connection())
		_counter += 1
		_pilots[socket] = {"id": str(_counter), "joinOrder": _counter}
	for socket: WebSocketPeer in _pilots.keys():
		socket.poll()
		while socket.get_available_packet_count() > 0:
			var envelope: Variant = JSON.parse_string(socket.get_packet().get_string_from_utf8())
			for type: String in envelope if envelope is Dictionary else {}:
				if envelope[type] is Dictionary:
					_read(socket, type, envelope[type])
		if socket.get_ready_state() == WebSocketPeer.STATE_CLOSED:
			_forward(socket, {"peerLeft": {"id": _pilots[socket].id}})
			_members.erase(socket)
			_pilots.erase(socket)


func _read(socket: WebSocketPeer, type: String, data: Dictionary) -> void:
	var pilot := _pilots[socket]
	match type:
		"hello":
			pilot.name = str(data.get("name", ""))
			_send(socket, {"welcome": {"yourId": pilot.id}})
		"ping":
			var now := Time.get_unix_time_from_system()
			_send(socket, {"pong": {"clientTime": data.get("clientTime", 0), "serverTime": now}})
		"createZone" when _members.is_empty():
			_send(socket, {"zoneCreated": {"code": _code}})
			_admit(socket)
		"joinZone" when data.get("code") == _code and socket not in _members:
			_admit(socket)
		"createZone", "joinZone":
			_send(socket, {"error": {"code": "ERROR_CODE_ZONE_NOT_FOUND", "text": "no such zone"}})
		"pilotState":
			_forward(socket, {"fromId": pilot.id, type: data})


func _admit(socket: WebSocketPeer) -> void:
	_members.append(socket)
	var peers := _members.map(func(member: WebSocketPeer) -> Dictionary: return _pilots[member])
	_send(socket, {"zoneJoined": {"code": _code, "peers": peers, "leaderId": peers[0].id}})
	_forward(socket, {"peerJoined": {"peer": _pilots[socket]}})


func _forward(sender: WebSocketPeer, envelope: Dictionary) -> void:
	for member in _members:
		if member != sender and sender in _members:
			_send(member, envelope)


func _send(socket: WebSocketPeer, envelope: Dictionary) -> void:
	if socket.get_ready_state() == WebSocketPeer.STATE_OPEN:
		socket.send_text(JSON.stringify(envelope))
