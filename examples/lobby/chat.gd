extends CanvasLayer
## The autoload Chat. It stays while scenes come and go, so it misses no signal.

var history := RichTextLabel.new()
var line := LineEdit.new()


func _ready() -> void:
	history.position = Vector2(0, 320)
	history.size = Vector2(640, 120)
	history.scroll_following = true
	line.position = Vector2(0, 445)
	line.size.x = 640.0
	line.placeholder_text = "Say something"
	line.max_length = 200
	add_child(history)
	add_child(line)
	line.text_submitted.connect(say)
	NetZone.event_received.connect(hear)
	NetZone.events_missed.connect(func(_from_id: String) -> void: note("Some lines are lost."))
	NetZone.call_refused.connect(func(_code: String, text: String) -> void: note(text))
	NetZone.zone_error.connect(func(_code: String, text: String) -> void: note(text))
	NetZone.zone_left.connect(get_tree().change_scene_to_file.bind("res://menu.tscn"))


func say(text: String) -> void:
	if NetZone.send_event("chat", text):
		hear("chat", text, NetZone.my_id)
		line.clear()


func hear(event: String, data: Variant, from_id: String) -> void:
	# Another game may send anything, and may have left since.
	if event == "chat" and data is String:
		var sender: Dictionary = NetZone.peers.get(from_id, {"name": "?"})
		note("%s: %s" % [sender.name, data])


func note(text: String) -> void:
	history.add_text(text + "\n")
