extends "res://addons/deltaplan_net/net_pilots.gd"
## The autoload NetPilots of a game that had its own: the addon's, under that game's names.


func _init() -> void:
	list_own_bots = false
	bot_timeout_s = 5.0


func clear_bots() -> void:
	remove_all_bots()


func set_steering(mode: String, rel: Vector3, own_fields: Dictionary = {}) -> void:
	set_local_extra(own_fields.merged({"controlMode": mode, "pilotRel": rel}))


func control_mode(id: String) -> String:
	return get_extra(id, "controlMode", "CONTROL_MODE_UNSPECIFIED")


func pilot_rel(id: String) -> Vector3:
	return get_extra_vector(id, "pilotRel")
