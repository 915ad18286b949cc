extends "res://support/zone_case.gd"
## `wait_for_entry` and `list_zones` always give a result.

var results = []


func collect(awaitable):
	results.append((await awaitable).error)


func expect_results(wanted):
	await wait_until(func(): return results.size() >= wanted.size(), "%s" % [wanted])
	expect_eq(results, wanted)
	results.clear()


func test_success_comes_after_zone_entered_and_to_every_waiter():
	var pilot = new_pilot()
	pilot.zone.create({}, "Ann", any_server())
	collect(pilot.zone.wait_for_entry())
	var result: Dictionary = await pilot.zone.wait_for_entry()
	expect_eq([result, pilot.trace], [{"ok": true, "error": "", "text": ""}, ["zone_entered()"]])
	expect_eq(await pilot.zone.wait_for_entry(), result, "asked again")
	await expect_results([""])


func test_each_error_is_given_whether_it_comes_at_once_or_later():
	var zone = new_pilot().zone
	zone.client_node.reconnect_delays_s = []
	var attempts = [["12", HERE], ["1234", "a b"], ["1234", any_server()], ["1234", REFUSING]]
	for attempt in attempts + [["1234", ""]]:
		zone.join(attempt[0], "Ann", attempt[1])
		var result = await zone.wait_for_entry()
		expect(not result.ok and result.text != "", "a failure has a text")
		results.append(result.error)
	var codes = ["BAD_CODE", "BAD_ADDRESS", "ZONE_NOT_FOUND", "CONNECT_FAILED", "ZONE_NOT_FOUND"]
	await expect_results(codes)
	expect(codes.all(func(code): return zone.get("ERROR_" + code) == code), "the constants")


func test_every_way_of_calling_it_off_gives_cancelled():
	var address = any_server()
	collect(new_pilot().zone.wait_for_entry())
	await expect_results([Pilot.Zone.ERROR_CANCELLED])
	for place in [address, ""]:
		for way in ["leave", "enter another", "free the zone", "free all", "set up"]:
			var pilot = new_pilot()
			pilot.zone.join("1234", "Ann", place)
			collect(pilot.zone.wait_for_entry())
			match way:
				"leave":
					pilot.zone.leave_zone()
				"enter another":
					pilot.zone.create({}, "Ann", address)
					expect((await pilot.zone.wait_for_entry()).ok, "the second call")
				"free the zone":
					pilot.zone.free()
					pilot.plays = false
				"free all":
					pilot.free()
				"set up":
					pilot.zone.client_node = new_client()
			await expect_results(["CANCELLED"])


func test_the_end_of_the_client_gives_cancelled():
	for way in ["disconnect_from_server", "queue_free"]:
		var pilot = new_pilot()
		pilot.set_process(false)
		pilot.zone.join("1234", "Ann", REFUSING)
		collect(pilot.zone.wait_for_entry())
		pilot.client.call(way)
		await expect_results(["CANCELLED"])


func test_a_mistyped_second_call_leaves_the_first_its_own_result():
	var zone = new_pilot().zone
	zone.create({}, "Ann", any_server())
	collect(zone.wait_for_entry())
	zone.join("12", "Ann")
	collect(zone.wait_for_entry())
	await expect_results(["BAD_CODE", ""])


func test_a_list_gives_its_error_and_eight_may_be_under_way():
	var pilot = new_pilot()
	var address = any_server()
	for place in ["a b", REFUSING]:
		await collect(pilot.zone.list_zones(place))
	await expect_results(["BAD_ADDRESS", "CONNECT_FAILED"])
	for count in 9:
		collect(pilot.zone.list_zones(address))
	await expect_results(["LIMIT_REACHED", "", "", "", "", "", "", "", ""])
	collect(pilot.zone.list_zones(address))
	pilot.free()
	await expect_results(["CANCELLED"])


func test_a_script_that_resumes_may_free_the_zone():
	var pilots = [new_pilot(), new_pilot()]
	pilots[0].zone.create({}, "Ann", any_server())
	await pilots[0].zone.wait_for_entry()
	pilots[0].free()
	await pilots[1].zone.list_zones(any_server())
	pilots[1].free()
	await get_tree().process_frame
	expect(not pilots.any(is_instance_valid), "both are freed")


func test_a_list_ends_when_asked_for_during_ready_or_from_a_server_that_never_answers():
	var zone = Pilot.Zone.new()
	var child = Node.new()
	var address = any_server()
	zone.add_child(child)
	child.ready.connect(func(): collect(zone.list_zones(address)))
	adopt(zone)
	await expect_results([""])

	var server = adopt(ScriptedServer.new())
	server.welcomes = false
	var pilot = new_pilot()
	pilot.client.connect_timeout_s = 3.0
	var listing = pilot.zone.list_zones(address_of(server))
	await wait_until(func(): return server.sockets and server.sockets[0].letters, "hello")
	server.sockets[0].say("welcome", {"yourId": "1", "addonFeatures": ["channel"]})
	collect(listing)
	await expect_results(["CONNECT_FAILED"])


func test_a_join_that_a_handler_begins_and_the_outer_call_replaces_is_cancelled():
	var address = any_server()
	var pilot = await creator(address)
	var rejoin = func(place):
		pilot.zone.join("1234", "Ann", place)
		collect(pilot.zone.wait_for_entry())
	pilot.zone.zone_left.connect(rejoin.bind(""), CONNECT_ONE_SHOT)
	pilot.zone.create({}, "Ann", address)
	expect((await pilot.zone.wait_for_entry()).ok, "the outer call")
	await expect_results(["CANCELLED"])
	pilot.client.disconnected.connect(rejoin.bind(address).unbind(1), CONNECT_ONE_SHOT)
	pilot.client.connect_to_server(address, "Ann")
	await expect_results(["CANCELLED"])


## It is the last case, so the game quits while these wait.
func test_the_game_may_quit_while_it_waits():
	var pilot = new_pilot()
	pilot.zone.join("1234", "Ann")
	collect(pilot.zone.wait_for_entry())
	collect(pilot.zone.list_zones(address_of(adopt(ScriptedServer.new()))))
	expect_eq(results, [])


func test_is_hosting_agrees_with_get_server_at_every_step():
	var host = new_pilot()
	var guest = new_pilot()
	var roles = func(pilot): return [pilot.zone.is_hosting(), pilot.zone.get_server() != null]
	host.zone.create({}, "Ann")
	expect_eq(roles.call(host), [true, true], "right after create")
	await wait_until(func(): return host.zone.in_zone, "the zone")
	expect_eq(roles.call(host), [true, true], "in the zone")

	guest.zone.transport_address = "steam:2"
	guest.zone.join(host.zone.code, "Bob", HERE)
	while not guest.zone.has_clock and not failed:
		guest.zone.attach_peer(MemoryPeer.new(), "early")
		expect_eq(roles.call(guest), [false, false], "a guest who stands by")
		await get_tree().process_frame
	guest.zone.leave_zone()

	host.zone.get_server().stop()
	expect_eq(roles.call(host), [false, false], "with its server stopped")
	host.zone.create({}, "Ann")
	host.zone.leave_zone()
	expect_eq(roles.call(host), [false, false], "after calling it off")
