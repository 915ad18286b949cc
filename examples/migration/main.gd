extends Node3D
## A flight through the two adapters, as a large game has it: with its own launch queue and bots, a
## shifting origin, and wings that it places itself. It draws nothing, and prints what happens.
## Run it headless, and then a second time with the printed code as its argument.

const SPEED := 40.0
const FINISH_M := 200.0
## The origin moves to the pilot whenever they are this far from it.
const SHIFT_M := 64.0
const GROUND_M := 0.0
const BOT := "bot-1"

var _pilots: NetPilotsNode = NetPilots.addon
var _me := Vector3(0, 100, 0)
var _has_launched := false
var _wings: Dictionary[String, Node3D] = {}


func _ready() -> void:
	NetZone.bind_address = "127.0.0.1"
	NetZone.broadcast_address = "127.0.0.1"
	NetZone.zone_error.connect(_on_zone_error)
	NetZone.zone_entered.connect(_build_world.unbind(1))
	NetZone.leader_changed.connect(_on_leader_changed)
	_pilots.interpolated_extras = ["flaps"]
	_pilots.extra_budget = 1500
	_pilots.extra_budget_exceeded.connect(func(keys: Array) -> void: print("too chatty: ", keys))
	NetPilots.pilot_appeared.connect(_on_pilot_appeared)
	NetPilots.pilot_lost.connect(_on_pilot_lost)
	_pilots.pilot_extra_changed.connect(_on_pilot_extra_changed)
	var arguments := OS.get_cmdline_user_args()
	if arguments:
		NetZone.join(arguments[0], "Bob", "127.0.0.1")
	else:
		var settings := NetZone.Settings.new()
		settings.location_id = "meadow"
		NetZone.host_local(settings, 7, 1, "Ann")


func _process(delta: float) -> void:
	if not NetZone.has_clock:
		return
	_fly(delta)
	if NetZone.is_leader():
		_lead()
	for id in _wings:
		_place_wing(id)


func _build_world() -> void:
	var key := NetZone.zone_settings.world_key(NetZone.world_seed, NetZone.bots_count)
	print("built %s, which is %s" % [key, "the zone's" if NetZone.check_world(key) else "another"])


func _fly(delta: float) -> void:
	_has_launched = _has_launched or (NetZone.may_run() and NetZone.peers.size() > 1)
	var velocity := Vector3.RIGHT * SPEED if _has_launched else Vector3.ZERO
	var was_short := _pilots.origin.x + _me.x < FINISH_M
	_me += velocity * delta
	if _me.x > SHIFT_M:
		_me.x -= SHIFT_M
		_pilots.origin += Vector3.RIGHT * SHIFT_M
	var phase := "FLY" if _has_launched else "STAND"
	var sway := sin(NetZone.zone_time())
	NetPilots.own_fields = {"flaps": sway / 2.0, "smoke": _has_launched}
	var rel := Vector3(sway, -1.2, 0.0)
	NetPilots.set_local_state(
		_me, Quaternion.IDENTITY, velocity, phase, "sport", null, "PENDULUM", rel
	)
	if was_short and _pilots.origin.x + _me.x >= FINISH_M:
		_finish()


## The game's own rule for its queue: whoever flies has left it.
func _lead() -> void:
	var launch := Vector3(0, 100, 0) - _pilots.origin
	NetPilots.send_bot_state(BOT, launch, Quaternion.IDENTITY, Vector3.ZERO, "STAND", "Stork", "w")
	var is_waiting := func(id: String) -> bool:
		return not _has_launched if id == NetZone.my_id else _pilots.get_phase(id) != "FLY"
	if not NetZone.queue.all(is_waiting):
		NetZone.set_queue(NetZone.queue.filter(is_waiting))


func _place_wing(id: String) -> void:
	var pose := _pilots.get_pose(id)
	if _pilots.get_phase(id) != "FLY" and _pilots.get_velocity(id).y <= 0.0:
		pose.origin.y = maxf(pose.origin.y, GROUND_M)
	_wings[id].transform = pose
	var body: Node3D = _wings[id].get_child(0)
	body.position = _pilots.get_extra_vector(id, "pilotRel")
	body.rotation.x = _pilots.get_extra(id, "flaps", 0.0)


## Wings are shown a little in the past, which would flatter whoever looks. So this asks where the
## others were at the very moment, once their states for it have come.
func _finish() -> void:
	var moment := NetZone.zone_time()
	await get_tree().create_timer(0.5).timeout
	for id in _wings:
		var pilot := _pilots.sample_at(id, moment)
		var lead: float = FINISH_M - (_pilots.origin.x + pilot.pos.x)
		print("at the finish, ahead of %s by %.0f m" % [pilot.name, lead])
	print("finished")


func _on_leader_changed(_id: String, is_me: bool) -> void:
	if is_me:
		print("leads the zone %s with the seed %d" % [NetZone.code, NetZone.world_seed])


func _on_pilot_appeared(id: String, _is_bot: bool) -> void:
	_wings[id] = Node3D.new()
	_wings[id].add_child(Node3D.new())
	add_child(_wings[id])


func _on_pilot_lost(id: String) -> void:
	_wings[id].queue_free()
	_wings.erase(id)
	print("dropped the wing of ", id)


func _on_pilot_extra_changed(id: String, key: String, value: Variant) -> void:
	if key == "smoke" and value:
		var pilot := NetPilots.sample(id)
		print("%s trails smoke, in %s" % [pilot.get("name"), pilot.get("control_mode")])


func _on_zone_error(code: String, text: String) -> void:
	print("%s: %s" % [NetZone.old_code(code), text])
