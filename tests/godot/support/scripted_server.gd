extends Node
## A server that only greets and answers pings. The case reads and writes the rest on `sockets`.

const PlainSocket = preload("res://support/plain_socket.gd")

var port = 0
var sockets = []
## While false, connections wait in the listen queue.
var accepts = true
var welcomes = true
var answers_pings = true
## How far this server's clock is ahead of the machine's.
var clock_ahead_s = 0.0

var _listener = TCPServer.new()


func _init():
	process_mode = PROCESS_MODE_ALWAYS
	_listener.listen(0, "127.0.0.1")
	port = _listener.get_local_port()


func _process(_delta):
	while accepts and _listener.is_connection_available():
		var socket = PlainSocket.new()
		socket.peer.accept_stream(_listener.take_connection())
		socket.heard.connect(_answer.bind(socket))
		sockets.append(socket)
		add_child(socket)


func pong(socket, ping):
	var now = Time.get_unix_time_from_system() + clock_ahead_s
	var body = {"clientTime": ping.data.get("clientTime", 0.0), "serverTime": now}
	socket.peer.send_text(JSON.stringify({"pong": body}, "", false, true))


func _answer(letter, socket):
	if letter.type == "hello" and welcomes:
		socket.say("welcome", {"yourId": str(sockets.size()), "serverVersion": "scripted"})
	elif letter.type == "ping" and answers_pings:
		pong(socket, letter)
