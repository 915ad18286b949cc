extends Node
## The autoload NetPilots of a game that had its own, with that game's calls. It holds the addon's
## node and doesn't extend it, because a script can't override a native method.

signal pilot_appeared(id: String, is_bot: bool)
signal pilot_lost(id: String)

const Addon := preload("res://addons/deltaplan_net/net_pilots.gd")
const NO_MODE := "CONTROL_MODE_UNSPECIFIED"

## For what the game didn't have, such as `origin` and the cheaper getters.
var addon := Addon.new()
## Fields of the game's own, which go out with each `set_local_state`.
var own_fields: Dictionary = {}

## The addon shows a pilot who is away, and the game drops them until they are back.
var _present: Array[String] = []


func _init() -> void:
	addon.list_own_bots = false
	addon.bot_timeout_s = 5.0
	addon.pilot_appeared.connect(_update_presence.unbind(1))
	addon.pilot_changed.connect(_update_presence)
	addon.pilot_lost.connect(_drop)
	add_child(addon)


func setup(zone: NetZoneNode) -> void:
	addon.setup(zone)


func set_local_state(
	pos: Vector3,
	rot: Quaternion,
	vel: Vector3,
	phase: String,
	wing: String,
	colors: Variant = null,
	control_mode: Variant = null,
	pilot_rel: Variant = null
) -> void:
	addon.set_local_state(pos, rot, vel, phase, wing, colors)
	var mode: Variant = _full_name(control_mode) if control_mode is String else control_mode
	addon.set_local_extra(own_fields.merged({"controlMode": mode, "pilotRel": pilot_rel}))


func clear_local_state() -> void:
	addon.clear_local_state()


func send_bot_state(
	id: String,
	pos: Vector3,
	rot: Quaternion,
	vel: Vector3,
	phase: String,
	bot_name: String,
	wing: String,
	colors: Variant = null
) -> void:
	addon.send_bot_state(id, pos, rot, vel, phase, bot_name, wing, colors)


func remove_bot(id: String) -> void:
	addon.remove_bot(id)


func clear_bots() -> void:
	addon.remove_all_bots()


func get_pilot_ids() -> Array[String]:
	return _present.duplicate()


func has_pilot(id: String) -> bool:
	return id in _present


func is_bot(id: String) -> bool:
	return addon.is_bot(id)


func sample(id: String) -> Dictionary:
	var state := addon.sample(id) if has_pilot(id) else {}
	if state:
		state.control_mode = state.extra.get("controlMode", NO_MODE)
		state.pilot_rel = (
			addon.get_extra_vector(id, "pilotRel") if "pilotRel" in state.extra else null
		)
	return state


func _update_presence(id: String) -> void:
	if addon.sample(id).get("away", true):
		_drop(id)
	elif not has_pilot(id):
		_present.append(id)
		pilot_appeared.emit(id, addon.is_bot(id))


func _drop(id: String) -> void:
	if has_pilot(id):
		_present.erase(id)
		pilot_lost.emit(id)


static func _full_name(mode: String) -> String:
	return "CONTROL_MODE_" + mode.to_upper().trim_prefix("CONTROL_MODE_") if mode else NO_MODE
