extends LineEdit
## Sends each line to the others, and shows what is said below itself.

var history := RichTextLabel.new()


func _ready() -> void:
	placeholder_text = "Say something"
	max_length = 200
	size.x = 300
	history.position.y = 40
	history.size = Vector2(300, 100)
	history.scroll_following = true
	add_child(history)
	text_submitted.connect(say)
	NetZone.event_received.connect(hear)


func say(line: String) -> void:
	if NetZone.send_event("chat", line):
		hear("chat", line, NetZone.my_id)
		clear()
	release_focus()


func hear(event: String, data: Variant, from_id: String) -> void:
	# Another game may send anything, and may have left since.
	if event == "chat" and data is String:
		var sender: Dictionary = NetZone.peers.get(from_id, {"name": "?"})
		history.add_text("%s: %s\n" % [sender.name, data])
