extends "res://addons/deltaplan_net/net_zone.gd"
## The autoload NetZone of a game that had its own: the addon's, with that game's calls.

## The codes that the game's screens know, for those that they don't.
const OLD_CODES: Dictionary[String, String] = {
	"HOST_FAILED": "SERVER_FAILED",
	"BAD_CODE": "ZONE_NOT_FOUND",
	"ZONE_LOCKED": "ZONE_FULL",
	"LIMIT_REACHED": "CONNECT_FAILED",
	"SERVER_DRAINING": "CONNECT_FAILED",
	"KICKED": "CONNECT_FAILED",
	ERROR_INTERNAL_ERROR: "CONNECT_FAILED",
}
const HASH_DIGITS := 16

var local_server: LocalServer:
	get = get_local_server
var zone_settings: Settings:
	get:
		return Settings.from_zone(zone) if in_zone else null
var world_seed: int:
	get:
		return zone.get("seed", 0)
var bots_count: int:
	get:
		return zone.get("botsCount", 0)


## The game has a class with these three methods, `FlightSettings`, and names that one instead.
class Settings:
	var location_id := ""

	static func from_zone(fields: Dictionary) -> Settings:
		var settings := Settings.new()
		settings.location_id = fields.get("locationId", "")
		return settings

	func to_zone(new_seed: int, bots: int) -> Dictionary:
		return {"locationId": location_id, "seed": new_seed, "botsCount": bots}

	func world_key(new_seed: int, bots: int) -> String:
		return "%s?seed=%d&bots=%d" % [location_id, new_seed, bots]


func _init() -> void:
	auto_queue = false
	queue_follows_roster = true
	zone_entered.connect(_report_leader.unbind(1))
	# The next zone must not be compared with this one's world.
	zone_left.connect(func() -> void: world_hash = "")


func host_local(
	settings: Variant, new_seed: int, bots: int, pilot_name: String, port: int = 8080
) -> bool:
	host_port = port
	return create(_zone_of(settings, new_seed, bots), pilot_name)


## The game called it `create_zone`, and a script can't override a native method.
func open_zone(settings: Variant, new_seed: int, bots: int) -> bool:
	return create_zone(_zone_of(settings, new_seed, bots))


## Whether the world that this game has built from `key` is the zone's.
func check_world(key: String) -> bool:
	world_hash = hash_of(key)
	return zone.get("worldHash", "") in ["", world_hash]


func get_local_server() -> LocalServer:
	return get_server()


static func hash_of(key: String) -> String:
	return key.sha256_text().left(HASH_DIGITS)


static func old_code(error: String) -> String:
	return OLD_CODES.get(error, error)


## `settings` is an object such as a `Settings`, or a Dictionary of the zone's fields.
static func _zone_of(settings: Variant, new_seed: int, bots: int) -> Dictionary:
	if settings is Dictionary:
		return _zone_of(Settings.from_zone(settings), new_seed, bots).merged(settings, true)
	var key: String = settings.world_key(new_seed, bots)
	return settings.to_zone(new_seed, bots).merged({"worldKey": key, "worldHash": hash_of(key)})


func _report_leader() -> void:
	leader_changed.emit(leader_id, is_leader())
