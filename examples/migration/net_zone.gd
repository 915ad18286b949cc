extends "res://addons/deltaplan_net/net_zone.gd"
## The autoload NetZone of a game that had its own: the addon's, under that game's names.

## The codes that the game's screens know, for those that they don't.
const OLD_CODES: Dictionary[String, String] = {
	"HOST_FAILED": "SERVER_FAILED",
	"BAD_CODE": "ZONE_NOT_FOUND",
	"ZONE_LOCKED": "ZONE_FULL",
	"LIMIT_REACHED": "CONNECT_FAILED",
	"SERVER_DRAINING": "CONNECT_FAILED",
	"KICKED": "CONNECT_FAILED",
}

var local_server: LocalServer:
	get = get_local_server
var zone_settings: Dictionary:
	get:
		return zone
var world_seed: int:
	get:
		return zone.get("seed", 0)
var bots_count: int:
	get:
		return zone.get("botsCount", 0)


func _init() -> void:
	auto_queue = false
	queue_follows_roster = true
	zone_entered.connect(_report_leader.unbind(1))


func host_local(settings: Dictionary, new_seed: int, bots: int, pilot_name: String) -> bool:
	return create(settings.merged({"seed": new_seed, "botsCount": bots}, true), pilot_name)


## The game called it `create_zone`, and a script can't override a native method.
func open_zone(settings: Dictionary, new_seed: int, bots: int) -> bool:
	return create_zone(settings.merged({"seed": new_seed, "botsCount": bots}, true))


func check_world(own_hash: String) -> bool:
	world_hash = own_hash
	return zone.get("worldHash", "") in ["", own_hash]


func get_local_server() -> LocalServer:
	return get_server()


static func old_code(error: String) -> String:
	return OLD_CODES.get(error, error)


func _report_leader() -> void:
	leader_changed.emit(leader_id, is_leader())
