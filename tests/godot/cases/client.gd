extends "res://support/case.gd"
## NetClient's members, against a server that the case plays.


func test_defaults_and_constants():
	var defaults = {
		"state": 0,
		"is_online": false,
		"my_id": "",
		"address": "",
		"pilot_name": "",
		"server_version": "",
		"latency_ms": -1.0,
		"has_server_time": false,
		"server_time_offset_s": 0.0,
		"ping_interval_s": 2.0,
		"reconnect_delays_s": [1.0, 2.0, 4.0],
		"connect_timeout_s": 15.0,
		"first_connect_budget_s": 30.0,
		"smoothing": 0.3,
		"extra_ca_file": "",
	}
	for property in defaults:
		expect_eq(NetClient.get(property), defaults[property], property)
	expect(not NetClient.reconnect_delays_s.is_typed(), "the delays are untyped")
	expect_eq([Client.DEFAULT_PORT, Client.WS_PATH, Client.NAME_MAX_LEN], [8080, "/v1/ws", 20])
	var states = {"IDLE": 0, "CONNECTING": 1, "HANDSHAKE": 2, "ONLINE": 3, "WAIT_RETRY": 4}
	expect_eq(NetClient.State, states)
	expect_eq(Client._game_version(), VERSION)


func test_the_games_own_names_stay_free():
	for taken in ["NetClient", "NetZone", "NetPilots", "LanDiscovery", "NetMessages", "NetQueue"]:
		expect(not ClassDB.class_exists(taken), taken + " is a class")


func test_now_is_on_the_engines_clock():
	var before = clock()
	var now = NetClient.now()
	expect(before - 0.001 <= now and now <= clock() + 0.001, "%f is not %f" % [now, before])


func test_an_idle_client_sends_and_signals_nothing():
	var client = new_client()
	client.disconnect_from_server()
	expect_eq([client.send("leaveZone"), client.trace], [false, []])
	client.my_id = "7"
	expect_eq(client.my_id, "7")


func test_hello_carries_the_version_and_the_tidied_name():
	var server = adopt(ScriptedServer.new())
	var client = await online_client(address_of(server), "  " + "🪂".repeat(25))
	var hello = (await take(server.sockets[0], "hello")).data
	expect_eq([hello.gameVersion, hello.name], [VERSION, "🪂".repeat(20)])
	expect_eq([client.pilot_name, client.server_version], ["🪂".repeat(20), "scripted"])


func test_the_state_follows_the_handshake():
	var server = adopt(ScriptedServer.new())
	server.accepts = false
	server.welcomes = false
	var client = new_client()
	client.connect_to_server(address_of(server), "Pilot")
	expect_eq([client.state, client.send("leaveZone")], [client.State.CONNECTING, false])
	server.accepts = true
	await wait_until(func(): return client.state == client.State.HANDSHAKE, "the handshake")
	expect_eq([client.is_online, client.send("leaveZone"), client.trace], [false, false, []])
	await take(server.sockets[0], "hello")
	server.sockets[0].say("welcome", {"yourId": "41"})
	await wait_for_signal(client, "connected(false)")
	expect_eq([client.state, client.is_online, client.my_id], [client.State.ONLINE, true, "41"])


func test_properties_change_with_their_signals_and_not_before():
	var server = new_server()
	var client = new_client()
	var seen = []
	var note = func(_flag): seen.append([client.is_online, client.my_id, client.state])
	client.connected.connect(note)
	client.disconnected.connect(note)
	client.connect_to_server(address_of(server), "Pilot")
	OS.delay_msec(500)
	expect_eq([client.is_online, client.my_id, client.latency_ms], [false, "", -1.0])
	await wait_for_signal(client, "connected(false)")
	server.stop()
	OS.delay_msec(500)
	expect_eq([client.is_online, client.my_id], [true, "1"])
	await wait_for_signal(client, "disconnected(true)")
	expect_eq(seen, [[true, "1", client.State.ONLINE], [false, "", client.State.WAIT_RETRY]])


func test_nothing_follows_an_explicit_disconnect():
	var ends = await client_and_wire()
	var client = ends[0]
	ends[1].say("peerLeft", {"id": "2"})
	OS.delay_msec(200)
	client.trace.clear()
	client.disconnect_from_server()
	expect_eq(client.trace, ["disconnected(false)"])
	expect_eq([client.state, client.is_online, client.my_id], [client.State.IDLE, false, ""])
	await wait_until(ends[1].is_closed, "the close")
	expect_eq([client.trace, ends[1].peer.get_close_code()], [["disconnected(false)"], 1000])


func test_a_handler_that_disconnects_ends_the_delivery():
	var ends = await client_and_wire()
	var client = ends[0]
	await take(client, "pong")
	client.trace.clear()
	client.message.connect(func(_type, _data, _from): client.disconnect_from_server())
	client.disconnected.connect(func(_will_reconnect): client.disconnect_from_server())
	for id in ["2", "3"]:
		ends[1].say("peerLeft", {"id": id})
	OS.delay_msec(200)
	await wait_until(ends[1].is_closed, "the close")
	expect_eq(client.trace, ["message(peerLeft)", "disconnected(false)"])


func test_connecting_again_drops_the_first_connection():
	var ends = await client_and_wire()
	var client = ends[0]
	client.connect_to_server(address_of(new_server()), "Again")
	await wait_until(func(): return client.server_version == "embedded", "the second server")
	await wait_until(ends[1].is_closed, "the first connection's close")
	expect_eq(client.milestones(), ["connected(false)", "disconnected(false)", "connected(false)"])


func test_pings_keep_the_interval_that_is_set_while_online():
	var ends = await client_and_wire()
	ends[0].ping_interval_s = 0.05
	var started = clock()
	await wait_until(func(): return letters_of(ends[1], "ping").size() >= 12, "a dozen pings")
	expect_within(3.0, started, "a dozen pings")


func test_the_servers_clock_is_estimated():
	var server = adopt(ScriptedServer.new())
	server.clock_ahead_s = 1000.0
	var client = await online_client(address_of(server))
	client.ping_interval_s = 0.1
	for pong in 5:
		await take(client, "pong")
	var ahead = client.server_time() - Time.get_unix_time_from_system()
	expect(absf(ahead - 1000.0) < 0.5, "the server seems %f s ahead" % ahead)
	var by_offset = client.now() + client.server_time_offset_s
	expect(absf(by_offset - client.server_time()) < 0.5, "the offset leads from now() to it")


func test_latency_is_smoothed():
	var server = adopt(ScriptedServer.new())
	server.answers_pings = false
	var client = new_client()
	client.smoothing = 0.25
	client.ping_interval_s = 0.5
	client.connect_to_server(address_of(server), "Pilot")
	await wait_for_signal(client, "connected(false)")
	var wire = server.sockets[0]
	server.pong(wire, await take(wire, "ping"))
	await take(client, "pong")
	var first_ms = client.latency_ms
	var ping = await take(wire, "ping")
	await wait_s(1.0)
	server.pong(wire, ping)
	await take(client, "pong")
	var longest_ms = (client.now() - ping.data.clientTime) * 1000.0
	expect(client.latency_ms >= lerpf(first_ms, 999.0, 0.25), "a quarter of the slow trip counts")
	expect(client.latency_ms <= lerpf(first_ms, longest_ms, 0.25) + 1.0, "and no more than that")
