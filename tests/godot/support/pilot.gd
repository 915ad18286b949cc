extends Node
## A small game on its own NetClient, NetZone and NetPilots. It stands at launch, takes off in its
## turn if told to, and flies the zone's bots while it leads.

const Client = preload("res://support/traced_client.gd")
const Zone = preload("res://addons/deltaplan_net/net_zone.gd")
const Pilots = preload("res://addons/deltaplan_net/net_pilots.gd")

const RUN_S = 0.6
const SPEEDS = {"RUN": 4.0, "FLY": 8.0}

var client = Client.new()
var zone = Zone.new()
var pilots = Pilots.new()
## The signals of both nodes in order, such as `peer_left(2)`, without the frequent ones.
var trace = []
var error_texts = []
## `[name, data, from_id]` of each event, and `[code, text]` of each refused call.
var events = []
var refusals = []
var missed = []
## `[id, key, value]` of each change to a property. The zone's have an empty id.
var changes = []
## While false, the case sends the states itself.
var plays = true
var launches = false
var bots_launch = false
var body = new_body(Vector3.ZERO, "STAND")
## The bodies of the bots that this game flies, by id.
var bots = {}

var _moved_at = 0.0


func _init():
	process_mode = PROCESS_MODE_ALWAYS
	zone.setup(client)
	pilots.setup(zone)
	for node in [client, zone, pilots]:
		add_child(node)
	zone.zone_entered.connect(func(_code): _note("zone_entered"))
	zone.zone_left.connect(func(): _note("zone_left"))
	zone.zone_error.connect(func(code, _text): _note("zone_error", [code]))
	zone.zone_error.connect(func(_code, text): error_texts.append(text))
	zone.peer_joined.connect(func(peer): _note("peer_joined", [peer.id]))
	zone.peer_left.connect(func(id): _note("peer_left", [id]))
	zone.peer_away.connect(func(id): _note("peer_away", [id]))
	zone.peer_returned.connect(func(id): _note("peer_returned", [id]))
	zone.leader_changed.connect(func(id, is_me): _note("leader_changed", [id, is_me]))
	zone.host_changed.connect(func(id, is_me): _note("host_changed", [id, is_me]))
	zone.isolation_changed.connect(func(is_isolated): _note("isolation_changed", [is_isolated]))
	zone.world_mismatch.connect(func(theirs, ours): _note("world_mismatch", [theirs, ours]))
	zone.event_received.connect(func(event, data, id): events.append([event, data, id]))
	zone.events_missed.connect(func(id): missed.append(id))
	zone.call_refused.connect(func(code, text): refusals.append([code, text]))
	zone.property_changed.connect(func(key, value): changes.append(["", key, value]))
	zone.peer_property_changed.connect(func(id, key, value): changes.append([id, key, value]))
	zone.lobby_changed.connect(func(): _note("lobby_changed"))
	pilots.pilot_appeared.connect(func(id, is_bot): _note("pilot_appeared", [id, is_bot]))
	pilots.pilot_lost.connect(func(id): _note("pilot_lost", [id]))
	pilots.bots_inherited.connect(_take_over_bots)


func _process(_delta):
	var elapsed = client.now() - _moved_at
	_moved_at += elapsed
	if not plays or not zone.in_zone:
		return
	_move(body, elapsed, launches and zone.may_run())
	pilots.set_local_state(body.pos, Quaternion.IDENTITY, body.vel, body.phase, "sport")
	if not zone.is_leader():
		return
	for id in bots:
		var bot = bots[id]
		_move(bot, elapsed, bots_launch and zone.may_run(id))
		pilots.send_bot_state(
			id, bot.pos, Quaternion.IDENTITY, bot.vel, bot.phase, id.capitalize(), "trainer"
		)


static func new_body(pos, phase):
	return {"pos": pos, "vel": Vector3.ZERO, "phase": phase, "run_s": 0.0}


## The entries of the trace that begin with one of these.
func traced(beginnings):
	return trace.filter(func(entry): return beginnings.any(entry.begins_with))


func _move(flyer, elapsed, has_turn):
	if flyer.phase == "STAND" and has_turn:
		flyer.phase = "RUN"
	elif flyer.phase == "RUN":
		# Even in a game that stalls, the run must last long enough to be seen.
		flyer.run_s += minf(elapsed, 0.05)
		if flyer.run_s > RUN_S:
			flyer.phase = "FLY"
	flyer.vel = Vector3.FORWARD * SPEEDS.get(flyer.phase, 0.0)
	flyer.pos += flyer.vel * elapsed


func _take_over_bots(inherited):
	bots.clear()
	_moved_at = client.now()
	for bot in inherited:
		bots[bot.id] = new_body(bot.pos, bot.phase)
	if inherited.is_empty():
		for number in range(1, zone.zone.botsCount + 1):
			bots["bot-%d" % number] = new_body(Vector3.RIGHT * 10.0 * number, "STAND")


func _note(event, arguments = []):
	trace.append("%s(%s)" % [event, ", ".join(arguments.map(func(value): return str(value)))])
