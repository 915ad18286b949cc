extends "res://support/case.gd"
## LocalServer's members.


func test_defaults_and_constants():
	var server = adopt(LocalServer.new())
	expect_eq([server.is_running(), server.port, server.zones_info()], [false, 0, []])
	expect_eq([server.game_version, server.threaded], ["", true])
	var constants = [LocalServer.DEFAULT_PORT, LocalServer.CLOSE_BAD_PATH, LocalServer.MAX_MEMBERS]
	expect_eq(constants, [8080, 4404, 16])
	server.stop()


func test_by_default_it_serves_both_ip_versions_on_8080():
	var server = adopt(LocalServer.new())
	expect_eq([server.start(), server.is_running(), server.port], [OK, true, 8080])
	var first = await online_client("127.0.0.1")
	var second = await online_client("[::1]")
	expect_eq([first.my_id, second.my_id, first.server_version], ["1", "2", "embedded"])


func test_a_bound_server_is_deaf_elsewhere():
	var client = new_client()
	client.reconnect_delays_s = []
	client.connect_to_server("127.0.0.2:%d" % new_server().port, "Pilot")
	await wait_for_signal(client, "error(CONNECT_FAILED)")


func test_a_taken_port_is_reported():
	for holder_bind in ["*", "127.0.0.1"]:
		var holder = TCPServer.new()
		holder.listen(0, holder_bind)
		var server = adopt(LocalServer.new())
		expect_eq(server.start(holder.get_local_port()), ERR_ALREADY_IN_USE, holder_bind)
		expect_eq([server.is_running(), server.port], [false, 0])


func test_starting_again_stops_first_and_gets_the_same_port():
	var server = new_server()
	var port = server.port
	var closed = []
	server.zone_closed.connect(closed.append)
	for round_number in 3:
		var client = await online_client(address_of(server))
		var code = await create_zone(client)
		expect_eq([server.start(port, "127.0.0.1"), server.port], [OK, port])
		expect_eq([closed.pop_back(), server.zones_info()], [code, []])
		client.disconnect_from_server()


func test_zones_info_lists_zones_by_code():
	var server = new_server()
	var wanted = []
	for pilots_count in [1, 2, 3]:
		var pilots = await zone_of(pilots_count, address_of(server))
		var info = {"code": (await take(pilots[0], "zoneCreated")).data.code, "address": ""}
		info.merge({"host_name": "Pilot 1", "port": server.port, "game_version": VERSION})
		wanted.append(info.merged({"pilots_count": pilots_count}))
	wanted.sort_custom(func(a, b): return a.code < b.code)
	var provider: Callable = server.zones_info
	expect_eq(provider.call(), wanted)


func test_zone_opened_comes_by_the_end_of_the_frame_of_zone_joined():
	var server = new_server()
	var client = await online_client(address_of(server))
	var opened_in = {}
	var joined_in = {}
	server.zone_opened.connect(func(code): opened_in[code] = Engine.get_process_frames())
	client.message.connect(
		func(type, data, _from):
			if type == "zoneJoined":
				joined_in[data.code] = Engine.get_process_frames()
	)
	for attempt in 30:
		var code = await create_zone(client)
		expect(opened_in.get(code, INF) <= joined_in[code], "zone_opened is late")
		opened_in.clear()
		client.send("leaveZone")


func test_the_last_pilot_out_closes_the_zone():
	var server = new_server()
	var closed = []
	server.zone_closed.connect(closed.append)
	var pilots = await zone_of(2, address_of(server))
	var code = server.zones_info()[0].code
	pilots[0].send("leaveZone")
	await take(pilots[1], "leaderChanged")
	expect_eq([closed, server.zones_info()[0].host_name], [[], "Pilot 2"])
	pilots[1].disconnect_from_server()
	await wait_until(func(): return not closed.is_empty(), "zone_closed")
	expect_eq([closed, server.zones_info()], [[code], []])


func test_stop_emits_what_is_pending_and_closes_each_zone_once():
	var server = new_server()
	var early = await online_client(address_of(server))
	var late = await online_client(address_of(server))
	await create_zone(early)
	var signals = []
	server.zone_opened.connect(func(code): signals.append("opened " + code))
	server.zone_closed.connect(
		func(code):
			signals.append("closed " + code)
			expect(server.zones_info().all(func(zone): return zone.code != code), "still listed")
			server.stop()
	)
	late.send("createZone")
	while server.zones_info().size() < 2:
		OS.delay_msec(10)
	var codes = server.zones_info().map(func(zone): return zone.code)
	server.stop()
	expect(signals.pop_front().begins_with("opened"), "the pending zone_opened comes first")
	signals.sort()
	expect_eq(signals, ["closed " + codes[0], "closed " + codes[1]])
	expect_eq([server.is_running(), server.port], [false, 0])
	await wait_s(0.2)
	expect_eq(signals.size(), 2)


func test_leaving_the_tree_stops_it_with_code_1001():
	var server = new_server()
	var guest = await old_client(address_of(server))
	remove_child(server)
	expect_eq([server.is_running(), server.port], [false, 0])
	adopt(server)
	await wait_until(guest.is_closed, "the close")
	expect_eq(guest.peer.get_close_code(), 1001)


func test_it_serves_before_it_enters_the_tree_and_while_paused():
	get_tree().paused = true
	var server = LocalServer.new()
	var opened = []
	server.zone_opened.connect(opened.append)
	server.start(0, "127.0.0.1")
	var code = await create_zone(await online_client(address_of(server)))
	adopt(server)
	await wait_until(func(): return opened == [code], "zone_opened")


func test_the_17th_pilot_and_another_version_are_refused():
	var server = new_server()
	await zone_of(LocalServer.MAX_MEMBERS, address_of(server))
	var late = await online_client(address_of(server))
	ProjectSettings.set_setting("application/config/version", "0.0.1")
	var outdated = await online_client(address_of(server))
	ProjectSettings.set_setting("application/config/version", VERSION)
	for pilot in [late, outdated]:
		pilot.send("joinZone", {"code": server.zones_info()[0].code})
	await wait_for_signal(late, "error(ZONE_FULL)")
	await wait_for_signal(outdated, "error(VERSION_MISMATCH)")


func test_another_path_is_closed_with_4404():
	var socket = await open_socket(address_of(new_server()), "/chat")
	await wait_until(socket.is_closed, "the close")
	expect_eq(socket.peer.get_close_code(), LocalServer.CLOSE_BAD_PATH)


func test_it_answers_the_health_check_and_shows_no_codes():
	var server = new_server()
	var code = await create_zone(await online_client(address_of(server), "Ann"))
	var site = "http://" + address_of(server)
	expect_eq(await http_get(site + "/healthz"), [200, "ok"])
	# A stranger who comes through a tunnel has a loopback address too.
	var status = await http_get(site + "/v1/status")
	expect(status[0] == 403 and code not in status[1], "the status page is %s" % [status])
