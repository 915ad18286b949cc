extends VBoxContainer
## The second scene: who is here, and who is ready.

var roster := ItemList.new()
var ready_box := CheckBox.new()
var public_box := CheckBox.new()
var start_button := Button.new()
var has_started := false


func _ready() -> void:
	roster.custom_minimum_size = Vector2(320, 180)
	ready_box.text = "I am ready"
	public_box.text = "Public"
	start_button.text = "Start zone %s" % NetZone.code
	for control: Control in [roster, ready_box, public_box, start_button]:
		add_child(control)
	roster.item_activated.connect(kick)
	ready_box.toggled.connect(func(on: bool) -> void: NetZone.set_my_property("ready", on))
	public_box.toggled.connect(func(on: bool) -> void: NetZone.set_public(on, "Come and fly"))
	start_button.pressed.connect(start)

	NetZone.peer_joined.connect(refresh.unbind(1))
	NetZone.peer_left.connect(refresh.unbind(1))
	NetZone.leader_changed.connect(refresh.unbind(2))
	NetZone.property_changed.connect(refresh.unbind(2))
	NetZone.peer_property_changed.connect(refresh.unbind(3))
	NetZone.lobby_changed.connect(refresh)
	if NetZone.is_leader():
		NetZone.set_player_limit(4)
	refresh()


func refresh() -> void:
	roster.clear()
	for id: String in NetZone.peers:
		roster.add_item(NetZone.peers[id].name + (" (ready)" if is_ready(id) else ""))
	ready_box.set_pressed_no_signal(is_ready(NetZone.my_id))
	public_box.set_pressed_no_signal(NetZone.is_public)
	public_box.disabled = not NetZone.is_leader()
	start_button.disabled = not (NetZone.is_leader() and NetZone.peer_ids().all(is_ready))
	if NetZone.properties.has("started_at") and not has_started:
		has_started = true
		get_tree().change_scene_to_file.call_deferred("res://flight.tscn")


func is_ready(id: String) -> bool:
	return is_same(NetZone.peer_properties(id).get("ready"), true)


func kick(index: int) -> void:
	NetZone.kick(NetZone.peer_ids()[index], "The leader has sent you away.")


func start() -> void:
	NetZone.set_locked(true)
	NetZone.set_property("started_at", NetZone.zone_time())
