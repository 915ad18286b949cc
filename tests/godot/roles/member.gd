extends "res://support/case.gd"
## A game on the autoloads that uses a little of everything, in a browser or on a desktop. It sends
## its count as a pose, an event and a property. It is steered by `tests/web`: its orders come as
## the cues 1, 2, 3 and so on, each a JSON array of a method of this script and its arguments.

const COUNTS_PER_S = 4.0

var is_done = false
var said = 0
## By kind and by pilot id: the numbers that have come, as runs without a gap.
var runs = {"events": {}, "calls": {}}
var trace = []
## By tag: the answer to its command.
var answers = {}
var saved = []


## Options: `code` to join, or else it joins the page's invitation, or else it creates; `address`
## and `grace`; and the flags `calls`, `no_udp`, `invited_only` and `idle`, which enters no zone.
func play():
	name = "Game"
	Engine.max_fps = 10
	Engine.physics_ticks_per_second = Engine.max_fps
	NetClient.use_udp = not options.has("no_udp")
	NetZone.invited_only = options.has("invited_only")
	NetZone.resume_grace_s = float(options.get("grace", NetZone.resume_grace_s))
	NetZone.multiplayer_timeout_s = 120.0
	_listen()
	if not options.has("idle"):
		await enter(options.get("code", NetZone.page_invitation), options.get("address", ""))
	var timer = adopt(Timer.new())
	timer.timeout.connect(_count)
	timer.start(1.0 / COUNTS_PER_S)
	print("ready: ", NetZone.code)
	var orders = 0
	while not is_done:
		orders += 1
		var order = JSON.parse_string(await wait_for_cue(str(orders)))
		await callv(order[0], order.slice(1))


## The cue `replay` has one in hexadecimal.
func check():
	var checked = NetMatch.check_replay((await wait_for_cue("replay")).hex_decode())
	expect(checked.ok, checked.text)
	print("hash: ", checked.hash)


func enter(code, address):
	if code:
		NetZone.join(code, "Guest", address)
	else:
		NetZone.create({}, "Host", address)
	if options.has("calls"):
		multiplayer.multiplayer_peer = NetZone.get_multiplayer_peer()
	await NetZone.wait_for_entry()


func report():
	var stats = NetClient.get_stats()
	var peers = {}
	for id in NetZone.peer_ids():
		peers[id] = {
			"pose": roundi(NetPilots.get_pose(id).origin.x) if NetPilots.has_pilot(id) else 0,
			"property": NetZone.peer_properties(id).get("said", 0),
			"events": runs.events.get(id, []),
			"calls": runs.calls.get(id, []),
		}
	var saved_tags = answers.keys().filter(func(it): return answers[it].id in saved)
	var view = {
		"id": NetZone.my_id,
		"is_connected": NetZone.in_zone and not NetZone.is_reconnecting,
		"leader": NetZone.leader_id,
		"peers": peers,
		"said": said,
		"notice": NetZone.properties.get("notice", ""),
		"encoding": stats.encoding,
		"path": stats.path,
		"link": NetZone.invitation_link,
		"page_invitation": NetZone.page_invitation,
		"trace": trace,
		"phase": NetMatch.phase,
		"players": NetMatch.players.size(),
		"slot": NetMatch.slot,
		"turn": NetMatch.view.get("turn", 0),
		"epoch": NetMatch.epoch,
		"tags": NetMatch.view.get("tags", []),
		"presences": NetMatch.view.get("presences", []),
		"saved_tags": saved_tags,
		"hash": NetMatch.result.get("hash", ""),
	}
	print("report: ", JSON.stringify(view))


func post(notice):
	expect(NetZone.set_property("notice", notice), "set_property")


func open(is_on_worker):
	expect(NetMatch.open("vault", {}, is_on_worker), "open")


func set_ready():
	NetMatch.set_ready(true)


func tag(text):
	answers[text] = await NetMatch.command("tag", [text])
	expect(answers[text].accepted, "the command is rejected: %s" % answers[text])


func end():
	expect((await NetMatch.command("end")).accepted, "end")


func print_replay():
	print("replay: ", (await NetMatch.get_replay()).replay.hex_encode())


func quit():
	is_done = true


func _listen():
	for event in ["peer_left", "events_missed", "page_invitation_changed"]:
		NetZone.connect(event, func(detail): trace.append("%s(%s)" % [event, detail]))
	NetZone.zone_left.connect(func(): trace.append("zone_left()"))
	NetZone.zone_error.connect(func(code, text): trace.append("zone_error(%s): %s" % [code, text]))
	NetClient.connected.connect(func(again): trace.append("connected(%s)" % again))
	NetZone.event_received.connect(func(_event, number, id): _note("events", id, number))
	NetMatch.command_saved.connect(func(id): saved.append(id))
	NetMatch.match_error.connect(func(code, text): fail("%s: %s" % [code, text]))


func _count():
	if not NetZone.in_zone:
		return
	said += 1
	NetPilots.set_local_state(
		Vector3(said, 0, 0), Quaternion.IDENTITY, Vector3.ZERO, "FLY", "sport"
	)
	expect(NetZone.send_event("count", said), "the event is refused")
	expect(NetZone.set_my_property("said", said), "the property is refused")
	if options.has("calls") and multiplayer.get_peers():
		_call.rpc(said)


func _note(kind, id, number):
	var own = runs[kind].get_or_add(id, [])
	if own and own[-1][1] == number - 1:
		own[-1][1] = number
	else:
		own.append([number, number])


@rpc("any_peer", "reliable")
func _call(number):
	_note("calls", NetZone.pilot_id_of(multiplayer.get_remote_sender_id()), number)
