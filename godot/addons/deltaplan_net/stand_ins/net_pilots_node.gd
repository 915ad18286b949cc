extends "stand_in.gd"
## Stands in for NetPilotsNode.

signal pilot_appeared(id: String, is_bot: bool)
signal pilot_changed(id: String)
signal pilot_lost(id: String)
signal bots_inherited(bots: Array)

@export var zone_node: NetZoneNode


func setup(_zone: NetZoneNode) -> void:
	pass


func set_local_state(
	_pos: Vector3,
	_rot: Quaternion,
	_vel: Vector3,
	_phase: Variant,
	_wing: String,
	_colors: Variant = null
) -> bool:
	return false


func clear_local_state() -> void:
	pass


func set_local_extra(_extra: Variant) -> bool:
	return false


func send_bot_state(
	_bot_id: String,
	_pos: Vector3,
	_rot: Quaternion,
	_vel: Vector3,
	_phase: Variant,
	_name: String,
	_wing: String,
	_colors: Variant = null
) -> bool:
	return false


func set_bot_extra(_bot_id: String, _extra: Variant) -> bool:
	return false


func remove_bot(_bot_id: String) -> void:
	pass


func get_pilot_ids() -> Array:
	return []


func has_pilot(_id: String) -> bool:
	return false


func is_bot(_id: String) -> bool:
	return false


func sample(_id: String) -> Dictionary:
	return {}


func follow(_id: String, _node: Node3D) -> void:
	pass


func unfollow(_id: String) -> void:
	pass
