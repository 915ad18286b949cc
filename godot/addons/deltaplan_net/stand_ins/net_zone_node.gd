extends "stand_in.gd"
## Stands in for NetZoneNode.

signal zone_entered(code: String)
signal zone_left
signal zone_error(code: String, text: String)
signal peer_joined(peer: Dictionary)
signal peer_left(id: String)
signal peer_away(id: String)
signal peer_returned(id: String)
signal leader_changed(leader_id: String, is_me: bool)
signal host_changed(host_id: String, is_me: bool)
signal isolation_changed(is_isolated: bool)
signal zone_state_changed
signal world_mismatch(zone_hash: String, own_hash: String)
signal announce_failed(text: String)

var in_zone: bool = false
var code: String = ""
var zone: Dictionary = {}
var peers: Dictionary = {}
var leader_id: String = ""
var my_id: String = ""
var queue: Array = []
var has_clock: bool = false
var is_reconnecting: bool = false
var is_isolated: bool = false
var resume_grace_s: float = 90.0
var host_migration: bool = true
var auto_queue: bool = true
var world_hash: String = ""
var host_port: int = 8080
var bind_address: String = "*"
var lan_port: int = 8081
var broadcast_address: String = "255.255.255.255"


func setup(_client: NetClientNode) -> void:
	pass


func create(_zone: Dictionary, _pilot_name: String, _address: String = "") -> bool:
	return _fail_later(_refuse)


func join(_code: String, _pilot_name: String, _address: String = "") -> bool:
	return _fail_later(_refuse)


func create_zone(_zone: Dictionary) -> bool:
	return _refuse()


func join_zone(_code: String) -> bool:
	return _refuse()


func leave_zone() -> void:
	_call_off()


func is_leader() -> bool:
	return false


func is_hosting() -> bool:
	return false


func peer_ids() -> Array:
	return []


func is_away(_id: String) -> bool:
	return false


func zone_time() -> float:
	return 0.0


func may_run(_id: String = "") -> bool:
	return false


func set_queue(_ids: Variant) -> bool:
	return false


func set_launch_point(_position: Vector3, _radius: float = 150.0) -> void:
	pass


func clear_launch_point() -> void:
	pass


func get_server() -> LocalServer:
	return null


func _refuse() -> bool:
	zone_error.emit("CONNECT_FAILED", problem)
	return false
