# gdlint: ignore=max-public-methods
extends "stand_in.gd"
## Stands in for NetPilotsNode, and so has as many methods.

@warning_ignore_start("unused_signal")

# Generated from the record of the public API. Write a method below to replace its declaration.
signal bots_inherited(bots: Array)
signal extra_budget_exceeded(keys: Array)
signal pilot_appeared(id: String, is_bot: bool)
signal pilot_changed(id: String)
signal pilot_extra_changed(id: String, key: String, value: Variant)
signal pilot_lost(id: String)

@export var bot_timeout_s: float = 0.0
@export var extra_budget: int = 2000
@export var interpolated_extras: PackedStringArray = []
@export var list_own_bots: bool = true
@export var origin: Vector3 = Vector3.ZERO
@export var zone_node: NetZoneNode = null


func clear_local_state() -> void:
	pass


func follow(_id: String, _node: Node) -> void:
	pass


func get_extra_vector(_id: String, _key: String) -> Vector3:
	return Vector3.ZERO


func get_phase(_id: String) -> String:
	return ""


func get_pilot_ids() -> Array:
	return []


func get_pose(_id: String) -> Transform3D:
	return Transform3D.IDENTITY


func get_velocity(_id: String) -> Vector3:
	return Vector3.ZERO


func has_pilot(_id: String) -> bool:
	return false


func is_bot(_id: String) -> bool:
	return false


func remove_all_bots() -> void:
	pass


func remove_bot(_bot_id: String) -> void:
	pass


func sample(_id: String) -> Dictionary:
	return {}


func sample_at(_id: String, _zone_time: float) -> Dictionary:
	return {}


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


func set_local_extra(_extra: Variant) -> bool:
	return false


func set_local_state(
	_pos: Vector3,
	_rot: Quaternion,
	_vel: Vector3,
	_phase: Variant,
	_wing: String,
	_colors: Variant = null
) -> bool:
	return false


func set_local_state_2d(_node: Node2D, _velocity: Vector2, _colors: Variant = null) -> bool:
	return false


func setup(_zone: NetZoneNode) -> void:
	pass


func unfollow(_id: String) -> void:
	pass


# End of the generated part.


func get_extra(_id: String, _key: String, default: Variant = null) -> Variant:
	return default
