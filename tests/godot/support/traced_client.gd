extends "res://addons/deltaplan_net/net_client.gd"
## A NetClient that writes down its signals.

## Every signal in order, such as `connected(false)` or `message(welcome)`.
var trace = []
## `{type, data, from}` of each message.
var letters = []
var error_texts = []


func _init():
	connected.connect(func(reconnect): trace.append("connected(%s)" % reconnect))
	disconnected.connect(func(will_reconnect): trace.append("disconnected(%s)" % will_reconnect))
	reconnecting.connect(func(attempt): trace.append("reconnecting(%d)" % attempt))
	error.connect(_note_error)
	message.connect(_note_message)


func say(type, data = {}):
	return send(type, data)


## The trace without the `message` signals.
func milestones():
	return trace.filter(func(entry): return not entry.begins_with("message("))


func _note_error(code, text):
	trace.append("error(%s)" % code)
	error_texts.append(text)


func _note_message(type, data, from_id):
	trace.append("message(%s)" % type)
	letters.append({"type": type, "data": data, "from": from_id})
