extends Node
## A pilot who climbs in a thermal, and flies the bots while leading. A wing's height tells the
## machine's time, so its age can be read without trusting a clock that a thin link has synced.

const BOTS := 20
const BASE_M := 500.0
const CLIMB_M_S := 2.0
const PERIOD_S := 1000.0
const COLORS := {"hueDeg": 210.0, "sat": 0.75, "value": 0.85}

var client := NetClientNode.new()
var zone := NetZoneNode.new()
var pilots := NetPilotsNode.new()

var _number: int


func _init(number: int) -> void:
	_number = number
	zone.setup(client)
	pilots.setup(zone)
	for node: Node in [client, zone, pilots]:
		add_child(node)


func _process(_delta: float) -> void:
	if not zone.in_zone:
		return
	for number in BOTS + 1 if zone.is_leader() else 1:
		var heading := Basis(Vector3.UP, client.now() * 0.28 + _number + number)
		var pos := Vector3(1234, BASE_M + CLIMB_M_S * _time(), -2345) + heading.x * 30.0
		var rot := (heading * Basis(Vector3.FORWARD, 0.3)).get_rotation_quaternion()
		var vel := heading.z * -8.4 + Vector3.UP * CLIMB_M_S
		if number == 0:
			pilots.set_local_state(pos, rot, vel, "FLY", "sport", COLORS)
		else:
			pilots.send_bot_state("bot-%d" % number, pos, rot, vel, "FLY", "Stork", "sport", COLORS)


## Seconds since a wing was at this height.
static func age_of(height: float) -> float:
	return wrapf(_time() - (height - BASE_M) / CLIMB_M_S, -1.0, PERIOD_S - 1.0)


static func _time() -> float:
	return fmod(Time.get_unix_time_from_system(), PERIOD_S)
