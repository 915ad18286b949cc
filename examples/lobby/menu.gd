extends VBoxContainer
## The first scene: create a zone, or join one.

var pilot_name := LineEdit.new()
var code := LineEdit.new()
var address := LineEdit.new()
var status := Label.new()


func _ready() -> void:
	pilot_name.placeholder_text = "Your name"
	code.placeholder_text = "Code"
	address.placeholder_text = "Relay, or empty on a LAN"
	custom_minimum_size.x = 320.0
	for control: Control in [pilot_name, code, address]:
		add_child(control)
	add_button("Create", create)
	add_button("Join", join)
	add_button("Join any public zone", join_any)
	add_child(status)


func add_button(text: String, action: Callable) -> void:
	var button := Button.new()
	button.text = text
	button.pressed.connect(action)
	add_child(button)


func create() -> void:
	NetZone.create({}, pilot_name.text, address.text)
	enter()


func join() -> void:
	NetZone.join(code.text, pilot_name.text, address.text)
	enter()


func join_any() -> void:
	var result: Dictionary = await NetZone.list_zones(address.text)
	status.text = "No public zone has room." if result.ok else result.text
	for zone: Dictionary in result.zones:
		if not zone.is_locked and zone.pilots_count < zone.player_limit:
			code.text = zone.code
			join()
			return


func enter() -> void:
	status.text = "Connecting..."
	var result: Dictionary = await NetZone.wait_for_entry()
	if result.ok:
		get_tree().change_scene_to_file("res://lobby.tscn")
	elif result.error != NetZone.ERROR_CANCELLED:
		status.text = result.text
