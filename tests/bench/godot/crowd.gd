extends Node
## A server with 15 pilots and 20 bots, who circle and send at 10 Hz as the game does.

const PILOTS := 15
const BOTS := 20
const FRAMES_PER_STATE := 6
## A field that the contract doesn't know.
const OWN_FIELD := {"vario": 1.25}

var _address: String
var _has_own_field: bool
var _pilots: Array[NetClientNode] = []
var _frame := 0


func _init(address: String, has_own_field: bool) -> void:
	_address = address
	_has_own_field = has_own_field


func _ready() -> void:
	set_process(false)
	var server := LocalServer.new()
	add_child(server)
	server.start()
	var code := ""
	for _pilot in PILOTS:
		var pilot := NetClientNode.new()
		add_child(pilot)
		_pilots.append(pilot)
		pilot.connect_to_server(_address, "Pilot")
		await pilot.connected
		if code:
			pilot.send("joinZone", {"code": code})
		else:
			pilot.send("createZone")
			code = await server.zone_opened
	set_process(true)
	print("zone: ", code)


func _process(_delta: float) -> void:
	_frame += 1
	var time := _pilots[0].now()
	if _frame % 60 == 0:
		_pilots[0].send("zoneState", {"clock": time})
	for number in range(_frame % FRAMES_PER_STATE, PILOTS + BOTS, FRAMES_PER_STATE):
		var packet := state(number, time, (_frame + 6 * number) % 60 < FRAMES_PER_STATE)
		if _has_own_field:
			packet.merge(OWN_FIELD)
		if number >= PILOTS:
			packet.merge({"isBot": true, "pilotId": "bot-%d" % number})
		_pilots[number if number < PILOTS else 0].send("pilotState", packet)


static func state(number: int, time: float, is_full: bool) -> Dictionary:
	var heading := Basis(Vector3.UP, time * 0.28 + number)
	var packet := {
		"t": snappedf(time, 0.001),
		"pos": (Vector3(1234, 900 + 7 * number, -2345) + heading.x * 30.0).snappedf(0.01),
		"rot": _rounded((heading * Basis(Vector3.FORWARD, 0.3)).get_rotation_quaternion()),
		"vel": (heading.z * -8.4 + Vector3.DOWN * 0.01).snappedf(0.01),
	}
	if is_full:
		var colors := {"hueDeg": 10.0 * number, "sat": 0.75, "value": 0.85}
		packet.merge(
			{"name": "Pilot", "wing": "sport", "phase": "PILOT_PHASE_FLY", "colors": colors}
		)
	return packet


static func _rounded(rot: Quaternion) -> Quaternion:
	var parts := Vector4(rot.x, rot.y, rot.z, rot.w).snappedf(0.001)
	return Quaternion(parts.x, parts.y, parts.z, parts.w)
