# gdlint: ignore=max-public-methods
extends "stand_in.gd"
## Stands in for NetZoneNode, and so has as many methods.

@warning_ignore_start("unused_signal")

# Generated from the record of the public API. Write a method below to replace its declaration.
signal announce_failed(text: String)
signal call_refused(code: String, text: String)
signal event_received(name: String, data: Variant, from_id: String)
signal events_missed(from_id: String)
signal host_changed(host_id: String, is_me: bool)
signal invitation_changed(invitation: String)
signal isolation_changed(is_isolated: bool)
signal leader_changed(leader_id: String, is_me: bool)
signal lobby_changed
signal multiplayer_server_changed(former_id: int, is_me: bool)
signal multiplayer_server_changing(former_id: int)
signal page_invitation_changed(invitation: String)
signal peer_away(id: String)
signal peer_joined(peer: Dictionary)
signal peer_left(id: String)
signal peer_property_changed(id: String, key: String, value: Variant)
signal peer_returned(id: String)
signal property_changed(key: String, value: Variant)
signal reachability_changed(code: String, text: String)
signal world_mismatch(zone_hash: String, own_hash: String)
signal zone_entered(code: String)
signal zone_error(code: String, text: String)
signal zone_left
signal zone_state_changed

@export var auto_queue: bool = true
@export var bind_address: String = "*"
@export var broadcast_address: String = "255.255.255.255"
@export var client_node: NetClientNode = null
@export var host_migration: bool = true
@export var host_port: int = 8080
@export var invited_only: bool = false
@export var lan_port: int = 8081
@export var multiplayer_direct_calls: bool = false
@export var multiplayer_migration: bool = false
@export var multiplayer_timeout_s: float = 10.0
@export var needs_code: bool = true
@export var port_mapping: bool = false
@export var queue_follows_roster: bool = false
@export var remember_seat: bool = true
@export var resume_grace_s: float = 90.0
@export var transport_address: String = ""
@export var world_hash: String = ""

var code: String = ""
var has_clock: bool = false
var in_zone: bool = false
var invitation: String = ""
var invitation_link: String = ""
var is_invited_only: bool = false
var is_isolated: bool = false
var is_locked: bool = false
var is_public: bool = false
var is_reachable: bool = false
var is_reconnecting: bool = false
var leader_id: String = ""
var my_id: String = ""
var needs_password: bool = false
var page_invitation: String = ""
var password: String = ""
var peers: Dictionary = {}
var player_limit: int = 16
var properties: Dictionary = {}
var queue: Array = []
var reachability: String = "NOT_ASKED"
var reachability_text: String = ""
var zone: Dictionary = {}


func clear_launch_point() -> void:
	pass


func get_server() -> LocalServer:
	return null


func is_away(_id: String) -> bool:
	return false


func is_hosting() -> bool:
	return false


func is_leader() -> bool:
	return false


func may_run(_id: String = "") -> bool:
	return false


func multiplayer_id_of(_id: String) -> int:
	return 0


func peer_ids() -> Array:
	return []


func peer_properties(_id: String) -> Dictionary:
	return {}


func pilot_id_of(_multiplayer_id: int) -> String:
	return ""


func set_launch_point(_position: Vector3, _radius: float = 150.0) -> void:
	pass


func set_queue(_ids: Variant) -> bool:
	return false


func setup(_client: NetClientNode) -> void:
	pass


func zone_time() -> float:
	return 0.0


# End of the generated part.


func create(_zone: Dictionary, _pilot_name: String, _address: String = "") -> bool:
	return _fail_later(_refuse)


func join(_code: String, _pilot_name: String, _address: String = "") -> bool:
	return _fail_later(_refuse)


func create_zone(_zone: Dictionary) -> bool:
	return _refuse()


func join_zone(_code: String) -> bool:
	return _refuse()


func wait_for_entry() -> Variant:
	return _in_next_frame({"ok": false, "error": "CONNECT_FAILED", "text": problem})


func list_zones(_address: String) -> Variant:
	return _in_next_frame({"ok": false, "error": "CONNECT_FAILED", "text": problem, "zones": []})


func send_event(_name: String, _data: Variant = null, _to_id: String = "") -> bool:
	return _refuse_call()


func set_property(_key: String, _value: Variant) -> bool:
	return _refuse_call()


func set_my_property(_key: String, _value: Variant) -> bool:
	return _refuse_call()


func set_player_limit(_limit: int) -> bool:
	return _refuse_call()


func set_locked(_is_locked: bool) -> bool:
	return _refuse_call()


func set_public(_is_public: bool, _title: String = "") -> bool:
	return _refuse_call()


func kick(_id: String, _reason: String = "") -> bool:
	return _refuse_call()


## Nobody can connect to it, and the game plays alone as its server.
func get_multiplayer_peer() -> MultiplayerPeer:
	return OfflineMultiplayerPeer.new()


func leave_zone() -> void:
	_call_off()


func attach_peer(_peer: Variant, _label: String) -> int:
	return -1


func _refuse() -> bool:
	zone_error.emit("CONNECT_FAILED", problem)
	return false


func _refuse_call() -> bool:
	call_refused.emit("NOT_IN_ZONE", problem)
	return false
