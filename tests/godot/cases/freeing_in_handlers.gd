extends "res://support/zone_case.gd"
## A handler of any signal may free any other node, and queue its own emitter for freeing.

const VICTIMS = ["client", "zone", "pilots", "server", "discovery"]
const EMITTERS = ["client", "zone", "pilots", "server", "discovery", "own_server"]

## The `EMITTER.SIGNAL VICTIM` that have been tried.
var tried = {}
var running = 0
var next_port = 20_000


## Runs one reaction in each frame in which it is moved.
class Listening:
	extends Node3D
	var reactions = []
	var _frame = -1

	func _init():
		set_notify_local_transform(true)

	func _notification(what):
		var is_move = what == NOTIFICATION_LOCAL_TRANSFORM_CHANGED
		if is_move and reactions and _frame != Engine.get_process_frames():
			_frame = Engine.get_process_frames()
			reactions.pop_front().call()


func test_every_node_from_every_signal():
	expect_error("broadcast_address")
	expect_error("no announcement can be sent")
	expect_error("only the zone's leader")
	var wanted = []
	for emitter in EMITTERS:
		for event in signals_of(emitter):
			for victim in VICTIMS:
				wanted.append("%s.%s %s" % [emitter, event, victim])
				await wait_until(func(): return running < 12, "room", 120.0)
				play(emitter, event, victim)
	await wait_until(func(): return running == 0, "the last game", 120.0)
	expect(wanted.size() >= 170, "signals are missing")
	expect_eq(wanted.filter(func(trial): return trial not in tried), [], "never emitted")


func test_a_transport_or_a_provider_may_free_the_node_that_calls_it():
	var server = new_server()
	var near = MemoryPeer.new()
	var far = near.other_end()
	server.attach_peer(far, "memory")
	Client.register_transport("memory", func(_address): return near)
	var client = await online_client("memory:1")
	var discovery = adopt(Discovery.new())
	var victims = {}
	discovery.start_announcing(func(): return free_once(victims, "discovery"))
	near.on_use = free_once.bind(victims, "client")
	far.on_use = free_once.bind(victims, "server")
	victims.merge({"client": client, "server": server, "discovery": discovery})
	await wait_until(func(): return victims.is_empty(), "all three to be freed")
	near.on_use = Callable()
	far.on_use = Callable()
	Client.register_transport("memory", Callable())


func test_a_probes_factory_or_peer_may_free_any_node():
	for victim in ["client", "zone"]:
		for strikes_in_factory in [true, false]:
			var pilots = [new_pilot(), new_pilot()]
			var victims = {}
			var dial = func(address):
				var far = MemoryPeer.new()
				var near = far.other_end()
				near.on_use = free_once.bind(victims, victim)
				if strikes_in_factory:
					near.on_use.call()
				pilots[int(address.trim_prefix("memory:"))].zone.attach_peer(far, "memory")
				return near
			Client.register_transport("memory", dial)
			for index in 2:
				pilots[index].zone.transport_address = "memory:%d" % index
				pilots[index].set_process(false)
			await creator("", {}, pilots[0])
			await joiner(pilots[0].zone.code, "memory:0", "Guest", pilots[1])
			await wait_s(0.3)
			var arm = func(_attempt): victims[victim] = pilots[1].get(victim)
			pilots[1].client.reconnecting.connect(arm, CONNECT_ONE_SHOT)
			pilots[0].zone.leave_zone()
			await wait_until(func(): return not is_instance_valid(pilots[1].get(victim)), victim)
			await wait_s(0.1)
			Client.register_transport("memory", Callable())
			for pilot in pilots:
				pilot.free()


func test_a_follower_that_hears_of_its_move_may_shift_the_origin_or_free_any_node():
	var pilots = await party(2, address_of(new_server()))
	var viewer = pilots[1].pilots
	pilots[1].set_process(false)
	var nodes = [adopt(Listening.new()), adopt(Node3D.new())]
	var reactions = [
		func(): viewer.origin += Vector3.ONE,
		func(): viewer.follow("1", nodes[1]),
		func(): nodes[1].free(),
		func(): viewer.free(),
	]
	for node in nodes:
		viewer.follow("1", node)
	nodes[0].reactions = reactions
	await wait_until(func(): return not is_instance_valid(pilots[1].pilots), "the last reaction")
	await wait_s(0.1)


func test_every_node_from_the_signals_that_a_call_emits_before_it_returns():
	# The casts keep Godot from locking the node that is called, which it does only for untyped calls.
	var calls = [
		func(game): (game.zone as NetZoneNode).leave_zone(),
		func(game): (game.zone as NetZoneNode).create({}, "Ann"),
		func(game): (game.zone as NetZoneNode).join("4721", "Ann"),
		func(game): (game.zone as NetZoneNode).join_zone("4721"),
		func(game): (game.zone as NetZoneNode).setup(null),
		func(game): (game.client as NetClientNode).connect_to_server(REFUSING, "Ann"),
		func(game): (game.client as NetClientNode).disconnect_from_server(),
	]
	for index in calls.size():
		for pair in [["client", "zone"], ["zone", "client"], ["own_server", "zone"]]:
			var pilot = await creator()
			var game = {
				"client": pilot.client, "zone": pilot.zone, "own_server": pilot.zone.get_server()
			}
			pilot.set_process(false)
			var event = {"client": "disconnected", "zone": "zone_left"}.get(pair[0], "zone_closed")
			var trial = "%d %s" % [index, pair]
			game[pair[0]].connect(event, striker(trial, game, pair[1], false))
			calls[index].call(game)
			await wait_s(0.1)
			pilot.free()
	expect(tried.size() >= 18, "only these were emitted: %s" % [tried.keys()])


func striker(trial, game, victim, is_emitter):
	return func(_a = null, _b = null, _c = null):
		if trial in tried:
			return
		tried[trial] = true
		if is_emitter:
			game[victim].queue_free()
		else:
			game[victim].free()


func free_once(nodes, key):
	var node = nodes.get(key)
	nodes.erase(key)
	if node:
		node.free()
	return []


func signals_of(emitter):
	var classes = {"client": "NetClientNode", "zone": "NetZoneNode", "pilots": "NetPilotsNode"}
	classes.discovery = "LanDiscoveryNode"
	var listed = ClassDB.class_get_signal_list(classes.get(emitter, "LocalServer"), true)
	var names = listed.map(func(entry): return entry.name)
	# Only a browser emits it, and from a deferred call, with none of the library's code running.
	return names.filter(func(event): return event != "page_invitation_changed")


## A game whose handler of one signal frees one node. It does all that makes signals until then.
func play(emitter, event, victim):
	running += 1
	var home = adopt(Node.new())
	var game = {"client": Client.new(), "zone": Pilot.Zone.new(), "pilots": Pilot.Pilots.new()}
	game.merge({"server": LocalServer.new(), "discovery": Discovery.new()})
	game.values().map(home.add_child)
	game.zone.setup(game.client)
	game.pilots.setup(game.zone)
	var trial = "%s.%s %s" % [emitter, event, victim]
	var strike = striker(trial, game, victim, victim == emitter)
	if emitter != "own_server":
		game[emitter].connect(event, strike)
	var friend = Pilot.new()
	home.add_child(friend)
	next_port += 1
	for step in story(game, friend, next_port, event if emitter == "own_server" else "", strike):
		if trial in tried:
			break
		step[0].call()
		await wait_until(func(): return trial in tried or step[1].call(), "a step of " + trial)
	for frame in 10:
		await get_tree().process_frame
	home.free()
	running -= 1


## Pairs of an action and the condition that ends it.
func story(game, friend, port, own_server_event, strike):
	var server_address = "127.0.0.1:%d" % port
	var scheme = "memory%d" % port
	var links = []
	var heard = []
	var listen = func():
		game.discovery.port = port
		game.discovery.broadcast_address = "127.0.0.1"
		game.discovery.start_listening()
		game.discovery.start_announcing(func(): return [{"code": "4721", "port": port}])
	var fail_to_announce = func():
		game.discovery.broadcast_address = "nowhere"
		game.discovery.start_announcing(func(): return [])
		game.discovery.stop_listening()
	var open_on_server = func():
		game.server.start(port, "127.0.0.1")
		game.client.reconnect_delays_s = [0.05]
		game.zone.host_migration = false
		(game.zone as NetZoneNode).create({}, "Ann", server_address)
	var visit = func():
		for pilot in [game, friend]:
			pilot.zone.host_port = 0
			pilot.zone.lan_port = port
		game.zone.host_migration = true
		game.zone.world_hash = "ours"
		friend.zone.create({"worldHash": "theirs"}, "Bob")
	var join = func():
		game.zone.resume_grace_s = 90.0
		var address = "127.0.0.1:%d" % friend.zone.get_server().port
		(game.zone as NetZoneNode).join(friend.zone.code, "Ann", address)
	var talk = func():
		friend.zone.set_property("laps", 3)
		friend.zone.set_my_property("ready", true)
		friend.zone.set_player_limit(2)
		friend.zone.send_event("chat")
		game.zone.event_received.connect(func(_event, _data, _id): heard.append("event_received"))
	var join_unkept = func():
		Client.register_transport(scheme, attach.bind(friend.zone.get_server(), links))
		game.zone.resume_grace_s = 0.0
		game.zone.events_missed.connect(func(_id): heard.append("events_missed"))
		(game.zone as NetZoneNode).join(friend.zone.code, "Ann", scheme + ":1")
	var api = SceneMultiplayer.new()
	api.root_path = "/root"
	var take_peer = func():
		game.zone.multiplayer_migration = true
		game.zone.multiplayer_server_changed.connect(func(_id, _is_me): heard.append("server"))
		api.multiplayer_peer = game.zone.get_multiplayer_peer()
	var has_taken_over = func():
		api.poll()
		return "server" in heard and is_instance_valid(game.zone) and game.zone.is_hosting()
	var host = func():
		# No system sends a datagram to port 0.
		game.zone.broadcast_address = "127.0.0.1"
		game.zone.lan_port = 0
		# On loopback no router is asked.
		game.zone.bind_address = "127.0.0.1"
		game.zone.port_mapping = true
		game.zone.announce_failed.connect(func(_text): heard.append("announce_failed"))
		(game.zone as NetZoneNode).create({}, "Ann")
		if own_server_event and game.zone.get_server():
			game.zone.get_server().connect(own_server_event, strike)
	var receive = func():
		Client.register_transport(scheme, attach.bind(game.zone.get_server(), links))
		friend.zone.join(game.zone.code, "Bob", scheme + ":1")
	var lose = func():
		game.zone.peer_returned.connect(func(_id): heard.append("peer_returned"))
		links[-1].close(1006)
	var chatter = func():
		game.pilots.extra_budget_exceeded.connect(func(_keys): heard.append("budget"))
		game.pilots.extra_budget = 0
		friend.pilots.set_local_extra({"smoke": true})
	var has_chattered = func():
		game.pilots.set_local_state(Vector3.ZERO, LEVEL, Vector3.ZERO, "STAND", "sport")
		game.pilots.set_local_extra({"clock": clock()})
		return "budget" in heard and game.pilots.get_extra(friend.zone.my_id, "smoke", false)
	var shows = func(key, value): return game.pilots.sample(friend.zone.my_id).get(key) == value
	return [
		[listen, func(): return game.discovery.zones.size() == 1],
		[fail_to_announce, func(): return true],
		[open_on_server, func(): return game.zone.in_zone],
		[func(): game.server.stop(), func(): return game.client.state == 0],
		[visit, func(): return friend.zone.in_zone],
		[join_unkept, func(): return game.zone.in_zone],
		[func(): links.pop_back().close(1006), func(): return "events_missed" in heard],
		[join, func(): return game.zone.has_clock and shows.call("phase", "STAND")],
		[talk, func(): return "event_received" in heard],
		[func(): (game.zone as NetZoneNode).set_locked(true), func(): return true],
		[func(): friend.body.phase = "WALK", shows.bind("phase", "WALK")],
		[chatter, has_chattered],
		[take_peer, func(): return true],
		[func(): friend.zone.leave_zone(), has_taken_over],
		[host, func(): return game.zone.in_zone and "announce_failed" in heard],
		[receive, func(): return friend.zone.has_clock and shows.call("phase", "WALK")],
		[lose, func(): return "peer_returned" in heard],
		[func(): (game.zone as NetZoneNode).leave_zone(), func(): return true],
	]


func attach(_address, server, links):
	if not is_instance_valid(server):
		return null
	links.append(MemoryPeer.new())
	server.attach_peer(links[-1].other_end(), "memory")
	return links[-1]
