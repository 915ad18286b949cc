extends Node3D
## Create a zone or join a nearby one, then steer a marker with the left and right arrows.

const MARKER := preload("res://marker.tscn")
const SPEED := 6.0
const TURN_RATE := 1.5

var markers: Dictionary[String, Node3D] = {}

@onready var me: Node3D = $Me
@onready var lobby: Control = %Lobby
@onready var pilot_name: LineEdit = %PilotName
@onready var nearby: ItemList = %Nearby
@onready var status: Label = %Status
@onready var leave: Button = %Leave


func _ready() -> void:
	NetZone.zone_entered.connect(_on_zone_entered)
	NetZone.zone_left.connect(_show_lobby.bind(true))
	NetZone.zone_error.connect(func(_code: String, text: String) -> void: status.text = text)
	for id: String in NetPilots.get_pilot_ids():
		_on_pilot_appeared(id, NetPilots.is_bot(id))
	NetPilots.pilot_appeared.connect(_on_pilot_appeared)
	NetPilots.pilot_lost.connect(_on_pilot_lost)
	LanDiscovery.zones_changed.connect(_list_nearby_zones)
	LanDiscovery.start_listening()


func _process(delta: float) -> void:
	if not NetZone.in_zone:
		return
	# Left alone, the marker circles, which keeps it in view.
	me.rotate_y((0.5 + Input.get_axis("ui_right", "ui_left")) * TURN_RATE * delta)
	var velocity := -me.basis.z * SPEED
	me.position += velocity * delta
	NetPilots.set_local_state(me.position, me.quaternion, velocity, "FLY", "marker")


func create() -> void:
	NetZone.create({"locationId": "meadow"}, pilot_name.text)


func join(index: int) -> void:
	var zone: Dictionary = LanDiscovery.zones[index]
	NetZone.join(zone.code, pilot_name.text, "%s:%d" % [zone.address, zone.port])


func leave_zone() -> void:
	NetZone.leave_zone()
	status.text = ""


func _list_nearby_zones() -> void:
	nearby.clear()
	for zone: Dictionary in LanDiscovery.zones:
		nearby.add_item("Join zone %s of %s" % [zone.code, zone.host_name])


func _on_zone_entered(code: String) -> void:
	status.text = "Zone %s. Steer with the left and right arrows." % code
	me.position = Vector3(randf_range(2.0, 12.0), 0.0, randf_range(-4.0, 4.0))
	me.rotation = Vector3.ZERO
	_show_lobby(false)


func _show_lobby(shown: bool) -> void:
	lobby.visible = shown
	leave.visible = not shown
	me.visible = not shown


func _on_pilot_appeared(id: String, _is_bot: bool) -> void:
	var marker: Node3D = MARKER.instantiate()
	var label: Label3D = marker.get_node("Name")
	label.text = NetPilots.sample(id).name
	add_child(marker)
	markers[id] = marker
	NetPilots.follow(id, marker)


func _on_pilot_lost(id: String) -> void:
	markers[id].queue_free()
	markers.erase(id)
