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
	_linger(socket, Time.get_ticks_msec() + 2000)


func get_close_code():
	return socket.get_close_code()


## A socket that is dropped with unread bytes resets, and Windows then loses its last frames.
static func _linger(closing, until):
	closing.poll()
	if closing.get_ready_state() != WebSocketPeer.STATE_CLOSED and Time.get_ticks_msec() < until:
		var again = func(): _linger(closing, until)
		Engine.get_main_loop().process_frame.connect(again, CONNECT_ONE_SHOT)
