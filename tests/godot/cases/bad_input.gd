extends "res://support/zone_case.gd"
## Wrong values from scripts, and wrong bytes from peers.


func one_of_every_type():
	var values = range(TYPE_MAX).map(func(type): return type_convert(null, type))
	var freed = Object.new()
	values.append_array([self, freed, NAN, INF, -1, 1 << 62, 1e300, "text", [[]], {1: 2}])
	freed.free()
	return values


func test_send_names_the_field_that_is_wrong():
	var ends = await client_and_wire()
	var mistakes = [
		["pilotState", {"pos": Vector3(0, NAN, 0)}, "pos.y"],
		["pilotState", {"t": INF}, "pilotState.t"],
		["pilotState", {"vel": {"x": 1e39}}, "vel.x"],
		["pilotState", {"rot": "level"}, "rot"],
		["pilotState", {"wing": 5}, "wing"],
		["pilotState", {"gadget": self}, "gadget"],
		["pilotState", {"hook": {"call": fail}}, "hook.call"],
		["zoneState", {"queue": "1"}, "queue"],
		["createZone", {"zone": {"seed": -1}}, "zone.seed"],
		["createZone", {"zone": {"month": 1.5}}, "zone.month"],
		["createZone", {"zone": {"day": 1 << 40}}, "zone.day"],
		["pilotState", {"wing": "w".repeat(70_000)}, "65535"],
		["takeOff", {}, "takeOff"],
	]
	for mistake in mistakes:
		expect_error(mistake[2])
		expect_eq(ends[0].send(mistake[0], mistake[1]), false, mistake[2])
	ends[0].send("leaveZone")
	await take(ends[1], "leaveZone")
	var others = ends[1].letters.filter(func(letter): return letter.type not in ["hello", "ping"])
	expect_eq(others, [], "something wrong went out")


func test_a_dictionary_that_holds_itself_is_refused():
	var ends = await client_and_wire()
	var knot = {}
	knot.loop = [knot]
	expect_error("loop")
	expect_eq(ends[0].send("pilotState", knot), false)
	knot.clear()


func test_a_servers_junk_is_passed_over():
	var ends = await client_and_wire()
	expect_error("")
	for junk in [
		"",
		"not json",
		"[]",
		'{"pilotState":{"pos":"here"}}',
		'{"pilotState":{"pos":{"x":"NaN"}}}',
		'{"pilotState":{"name":"\\ud800"}}',
		'{"pilotState":{},"zoneState":{}}',
		'{"pilotState":{"x":%s%s}}' % ["[".repeat(9000), "]".repeat(9000)],
		'{"pong":{"clientTime":1e300,"serverTime":-1e300}}',
	]:
		ends[1].peer.send_text(junk)
	ends[1].peer.send(PackedByteArray([0, 255]))
	ends[1].say("peerLeft", {"id": "9"})
	await take(ends[0], "peerLeft")
	expect_eq([letters_of(ends[0], "pilotState"), ends[0].is_online], [[], true])
	expect(is_finite(ends[0].latency_ms) and absf(ends[0].latency_ms) < 1e5, "latency is sane")


func test_a_guests_junk_costs_the_others_nothing():
	var server = new_server()
	var pilots = await zone_of(2, address_of(server))
	var vandal = await old_client(address_of(server))
	await join_zone(vandal, server.zones_info()[0].code)
	vandal.peer.send_text('{"pilotState":{"pos":{"y":"NaN"}}}')
	expect_eq((await take(vandal, "error")).data.code, "ERROR_CODE_BAD_MESSAGE")
	vandal.say("pilotState", {"wing": "w".repeat(65_505)})
	expect_eq((await take(vandal, "error")).data.code, "ERROR_CODE_BAD_MESSAGE")
	vandal.say("pilotState", {"wing": "w".repeat(66_000)})
	await wait_until(vandal.is_closed, "the vandal's end")
	expect_eq(vandal.peer.get_close_code(), 1009)

	var stream = StreamPeerTCP.new()
	stream.connect_to_host("127.0.0.1", server.port)
	await wait_until(func(): return stream.poll() == OK and stream.get_status() == 2, "TCP")
	stream.put_data(Crypto.new().generate_random_bytes(4096))

	pilots[0].send("pilotState", {"t": 1})
	expect_eq((await take(pilots[1], "pilotState")).from, pilots[0].my_id)
	expect_eq(pilots[1].milestones(), ["connected(false)"])


func test_no_variant_in_any_field_harms_the_connection():
	var pilots = await zone_of(2, address_of(new_server()))
	expect_error("")
	for value in one_of_every_type():
		for key in ["name", "isBot", "t", "pos", "rot", "phase", "colors", "unknown"]:
			pilots[0].send("pilotState", {key: value})
		pilots[0].send("zoneState", {"queue": value})
		pilots[0].send("zoneState", {"queue": [value]})
		pilots[0].send("pilotState", {value: 1})
		await get_tree().process_frame
	pilots[0].send("leaveZone")
	await take(pilots[1], "peerLeft")
	expect_eq(pilots[0].milestones(), ["connected(false)"], "the server refused what send let out")


func test_no_variant_harms_a_zone():
	var pilots = await party(2, address_of(new_server()), {"botsCount": 1})
	var leader = pilots[0]
	leader.zone.auto_queue = false
	expect_error("")
	for value in one_of_every_type():
		for shape in [value, [value], {"sat": value}, {"latency_ms": value}, {value: 1}]:
			leader.pilots.set_local_state(Vector3.ZERO, LEVEL, Vector3.ZERO, shape, "w")
			leader.pilots.set_local_state(Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "w", shape)
			leader.pilots.set_local_extra(shape)
			leader.pilots.set_bot_extra("bot-1", shape)
			leader.zone.set_queue(shape)
			NetClient.simulate_link(shape)
		await get_tree().process_frame
	NetClient.simulate_link("off")
	leader.body.phase = "TOW"
	await wait_for_sample(pilots[1], "1", "phase", "TOW")
	expect_eq(leader.client.milestones(), ["connected(false)"])


func test_absurd_zone_settings_and_poses_break_nothing():
	var host = await creator()
	expect_error("")
	for number in [NAN, INF, -1.0, 0.0, 1e38]:
		var guest = new_pilot()
		guest.plays = false
		guest.zone.resume_grace_s = number
		guest.zone.set_launch_point(Vector3.ONE * number, number)
		await joiner(host.zone.code, HERE, "Guest", guest)
		var absurd = Vector3.ONE * number
		guest.pilots.set_local_state(absurd, Quaternion(number, 0, 0, 0), absurd, "FLY", "")
		await wait_s(0.4)
		var sample = host.pilots.sample(guest.zone.my_id)
		expect(
			sample.is_empty() or (sample.pos.is_finite() and sample.rot.is_normalized()),
			str(sample)
		)
		guest.zone.leave_zone()


func test_absurd_client_settings_break_nothing():
	var address = address_of(new_server())
	for number in [NAN, INF, -INF, -1.0, 0.0, 1e300]:
		var client = new_client()
		for setting in [
			"ping_interval_s", "connect_timeout_s", "first_connect_budget_s", "smoothing"
		]:
			client.set(setting, number)
		client.reconnect_delays_s = one_of_every_type()
		client.connect_to_server(address, "Pilot")
		await wait_s(0.2)
		client.connect_to_server(REFUSING, "Pilot")
		await wait_s(0.1)
		client.disconnect_from_server()
		expect_eq(client.state, client.State.IDLE)
		expect(is_finite(client.latency_ms), "latency is a number with settings of %s" % number)


func test_a_server_refuses_a_wrong_port_or_bind_address():
	var server = adopt(LocalServer.new())
	for arguments in [[-1, "*"], [65536, "*"], [0, "not an address"], [0, "127.0.0.1:80"]]:
		expect(server.callv("start", arguments) != OK, "%s is accepted" % [arguments])
		expect_eq([server.is_running(), server.port], [false, 0])


func test_a_provider_may_return_anything():
	var listener = adopt(Discovery.new())
	listener.start_listening()
	var host = adopt(Discovery.new())
	for value in one_of_every_type():
		var entry = {"code": value, "port": value, "host_name": value, "pilots_count": value}
		for result in [value, [value], [entry]]:
			host.start_announcing(func(): return result)
	host.start_announcing(Callable())
	host.start_announcing(func(): return [7, {"code": "4721", "port": 8080}])
	var is_listed = func(): return listener.zones.any(func(zone): return zone.code == "4721")
	await wait_until(is_listed, "the good entry beside a bad one")


func test_discovery_refuses_a_wrong_port_or_address():
	var discovery = adopt(Discovery.new())
	var failures = []
	discovery.announce_failed.connect(failures.append)
	discovery.broadcast_address = "everyone"
	discovery.start_announcing(func(): return [{"code": "4721", "port": 8080}])
	await wait_until(func(): return not failures.is_empty(), "announce_failed")
	expect_in("everyone", "".join(failures))
	discovery.port = 70_000
	expect_eq(discovery.start_listening(), false)
