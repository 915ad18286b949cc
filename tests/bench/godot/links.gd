extends Node
## One process of a full zone. Its arguments are a method; the way, which is `udp`, `binary` or
## `json`; the server's address; the zone's code; and a certificate to trust.

const Flyer := preload("res://flyer.gd")

const GUESTS := 14
const OTHERS := 1 + GUESTS + Flyer.BOTS
const SETTLE_S := 10.0
const MEASURE_S := 15.0

var _arguments := OS.get_cmdline_user_args()
var _ages: Array[float] = []
## How many states have come, by pilot.
var _heard: Dictionary[String, int] = {}
var _lost_or_away := 0


func _ready() -> void:
	call(_arguments[0], _arguments[2].trim_prefix("-"), _arguments[3])


## Creates the zone and flies its bots. With no address, it hosts.
func lead(address: String, _code: String) -> void:
	var zone := _add_flyer().zone
	zone.create({"botsCount": Flyer.BOTS}, "Leader", address)
	print("zone: ", await zone.zone_entered)


## Takes all seats but one. Real pilots don't send in step, so these join at uneven times.
func fill(address: String, code: String) -> void:
	for _guest in GUESTS:
		_add_flyer().zone.join(code, "Guest", address)
		await _wait(randf_range(0.0, 0.1))


func view(address: String, code: String) -> void:
	var flyer := _add_flyer()
	flyer.zone.join(code, "Viewer", address)
	while flyer.pilots.get_pilot_ids().size() < OTHERS:
		await flyer.pilots.pilot_appeared
	flyer.pilots.pilot_lost.connect(_count_absence.unbind(1))
	flyer.zone.peer_away.connect(_count_absence.unbind(1))
	flyer.client.disconnected.connect(_count_absence.unbind(1))
	print("ready")
	await _wait(SETTLE_S)

	print("measuring")
	var began := flyer.client.now()
	var before: Dictionary = flyer.client.get_stats()
	flyer.client.message.connect(_hear)
	await _wait(MEASURE_S)
	var span := flyer.client.now() - began
	var stats: Dictionary = flyer.client.get_stats()
	var encoding := "json" if _arguments[1] == "json" else "binary"
	assert(stats.encoding == encoding, "the server has agreed to another encoding")
	_ages.sort()
	var figures := {
		"age_p50_s": _ages[int(_ages.size() * 0.5)],
		"age_p99_s": _ages[int(_ages.size() * 0.99)],
		"lowest_rate": _heard.values().min() / span if _heard.size() == OTHERS else 0.0,
		"bytes_per_s": (stats.bytes_in - before.bytes_in) / span,
		"path": stats.path,
		"thinned": stats.thinned_states_in,
		"lost_or_away": _lost_or_away,
	}
	print("view: ", JSON.stringify(figures))


func _add_flyer() -> Flyer:
	var flyer := Flyer.new(get_child_count())
	flyer.client.prefer_json = _arguments[1] == "json"
	flyer.client.use_udp = _arguments[1] == "udp"
	flyer.client.extra_ca_file = _arguments[4] if _arguments.size() > 4 else ""
	add_child(flyer)
	return flyer


func _hear(type: String, data: Dictionary, from_id: String) -> void:
	if type == "pilotState":
		var id: String = data.pilotId if data.isBot else from_id
		_heard[id] = _heard.get(id, 0) + 1
		_ages.append(Flyer.age_of(data.pos.y))


func _count_absence() -> void:
	_lost_or_away += 1


func _wait(seconds: float) -> void:
	await get_tree().create_timer(seconds).timeout
