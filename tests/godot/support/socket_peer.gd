extends RefCounted
## A plug-in transport that carries its text over Godot's own WebSocket, so it reaches any server.

var socket = WebSocketPeer.new()


func _init(address):
	socket.inbound_buffer_size = 1 << 22
	socket.outbound_buffer_size = 1 << 22
	socket.connect_to_url("ws://%s/v1/ws" % address)


func poll():
	socket.poll()


func get_state():
	return socket.get_ready_state()


func pop_text():
	if socket.get_available_packet_count() == 0:
		return null
	return socket.get_packet().get_string_from_utf8()


func send_text(text):
	return socket.send_text(text) if get_state() == WebSocketPeer.STATE_OPEN else ERR_UNAVAILABLE


func close(code):
	socket.close(code)


func get_close_code():
	return socket.get_close_code()
