extends "res://support/case.gd"
## A game that sends its count to all others as a pose and in both kinds of call. It is steered by
## `suite/paths`: its orders come as the cues 1, 2, 3 and so on, each a JSON array of a method of
## this script and its arguments.

## Every call carries this, and `suite/paths` looks for it on the wire.
const PAYLOAD = "for the players alone"

var is_done = false
var said = 0
## By pilot id: the last number that has come in each way.
var heard = {}
## Each path that has been in use, such as `udp` or `direct to 2`.
var used = {}
## What a game must not notice when a path fails.
var interruptions = []


## Options: `code` to join, which may be an invitation, or else it creates; `address`; `rate`, the
## counts in a second; and the flags `direct`, `no_udp` and `mapping`, which is for the
## invited only.
func play():
	var rate = float(options.get("rate", 10))
	name = "Game"
	# An idle frame costs more than all else, and a starved game takes its paths for thin ones.
	Engine.max_fps = clampi(roundi(rate), 4, 10)
	Engine.physics_ticks_per_second = Engine.max_fps
	NetClient.use_udp = not options.has("no_udp")
	NetClient.direct_paths = options.has("direct")
	NetClient.message.connect(_hear)
	NetClient.disconnected.connect(func(_again): interruptions.append("disconnected"))
	multiplayer.peer_disconnected.connect(func(_id): interruptions.append("peer_disconnected"))
	NetZone.port_mapping = options.has("mapping")
	NetZone.invited_only = options.has("mapping")
	NetZone.multiplayer_direct_calls = true
	# Many games that start at once can starve each other for longer than the usual limit.
	NetZone.multiplayer_timeout_s = 120.0
	if options.has("code"):
		NetZone.join(options.code, "Guest", options.get("address", ""))
	else:
		NetZone.create({}, "Host", options.get("address", ""))
	multiplayer.multiplayer_peer = NetZone.get_multiplayer_peer()
	expect((await NetZone.wait_for_entry()).ok, "the zone")
	var timer = adopt(Timer.new())
	timer.timeout.connect(_count)
	timer.timeout.connect(_note_paths)
	timer.start(1.0 / rate)
	print("ready: ", NetZone.code)
	var orders = 0
	while not is_done:
		orders += 1
		var order = JSON.parse_string(await wait_for_cue(str(orders)))
		await callv(order[0], order.slice(1))


func report():
	var stats = NetClient.get_stats()
	var paths = {}
	for id in stats.pilots:
		paths[id] = stats.pilots[id].path
	var view = {
		"id": NetZone.my_id,
		"peers": NetZone.peer_ids(),
		"path": stats.path,
		"paths": paths,
		"said": said,
		"heard": heard,
		"used": used.keys(),
		"interruptions": interruptions,
	}
	print("report: ", JSON.stringify(view))


func invite():
	await wait_until(func(): return NetZone.is_reachable, "a mapping", 60.0)
	print("invitation: ", NetZone.invitation)


func kick(id):
	expect(NetZone.kick(id), "kick")


func quit():
	is_done = true


func _count():
	var status = multiplayer.multiplayer_peer.get_connection_status()
	if status == MultiplayerPeer.CONNECTION_CONNECTED:
		said += 1
		# NetPilots would send ten a second, which in a full zone starves a test's debug builds.
		NetClient.send("pilotState", {"t": NetZone.zone_time(), "pos": Vector3(said, 0, 0)})
		_reliable.rpc(said, PAYLOAD)
		_unreliable.rpc(said, PAYLOAD)


func _note_paths():
	var stats = NetClient.get_stats()
	used[stats.path] = true
	for id in stats.pilots:
		used["%s to %s" % [stats.pilots[id].path, id]] = true


func _hear(type, data, from_id):
	if type == "pilotState":
		_of(from_id).pose = roundi(data.pos.x)


func _of(id):
	return heard.get_or_add(id, {"pose": 0, "reliable": 0, "unreliable": 0})


func _of_sender():
	return _of(NetZone.pilot_id_of(multiplayer.get_remote_sender_id()))


@rpc("any_peer", "reliable")
func _reliable(number, payload):
	var counts = _of_sender()
	expect_eq(payload, PAYLOAD)
	if counts.reliable:
		expect_eq(number, counts.reliable + 1, "a reliable call is lost or doubled")
	counts.reliable = number


@rpc("any_peer", "unreliable")
func _unreliable(number, payload):
	var counts = _of_sender()
	expect_eq(payload, PAYLOAD)
	counts.unreliable = maxi(counts.unreliable, number)
