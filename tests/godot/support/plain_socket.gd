extends Node
## Godot's own WebSocket and JSON, served once a frame, as in the game's old scripts.

signal heard(letter)

## Every case loads this script, also in an engine that was built without the class.
var peer = ClassDB.instantiate("WebSocketPeer")
var my_id = ""
## `{type, data, from, text}` of each message.
var letters = []
## While false, the socket is left alone as in a blocked game.
var reading = true
## Saves the time and memory of parsing, in a crowd.
var ignores_states = false


func _init():
	process_mode = PROCESS_MODE_ALWAYS
	peer.inbound_buffer_size = 1 << 20
	peer.outbound_buffer_size = 1 << 20


func _process(_delta):
	if not reading:
		return
	peer.poll()
	while peer.get_available_packet_count() > 0:
		var text = peer.get_packet().get_string_from_utf8()
		if not (ignores_states and '"pilotState"' in text):
			_read(text)


func say(type, data = {}):
	peer.send_text(JSON.stringify({type: data}))


func is_connecting():
	return peer.get_ready_state() == peer.STATE_CONNECTING


func is_open():
	return peer.get_ready_state() == peer.STATE_OPEN


func is_closed():
	return peer.get_ready_state() == peer.STATE_CLOSED


func _read(text):
	var envelope = JSON.parse_string(text)
	var from = envelope.get("fromId", "")
	envelope.erase("fromId")
	envelope.erase("addonRequestId")
	for type in envelope:
		letters.append({"type": type, "data": envelope[type], "from": from, "text": text})
		heard.emit(letters[-1])
