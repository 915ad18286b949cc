extends "res://support/channel_case.gd"
## `send_event` and `event_received`.


func numbers(pilot):
	return pilot.events.map(func(event): return event[1])


func test_an_event_reaches_everyone_else_or_one_pilot_and_no_old_client():
	var pilots = await party(3, address)
	var ids = ids_of(pilots)
	var old = await old_client(place)
	await join_zone(old, pilots[0].zone.code)
	var encoding = "binary" if options.transport == "binary" else "json"
	expect_eq(pilots[1].client.get_stats().encoding, encoding)
	expect(pilots[1].zone.send_event("chat", "Привет"), "to all")
	expect(pilots[1].zone.send_event(&"whisper", 2, ids[2]), "to one")
	expect(pilots[1].zone.send_event("note", null, ids[1]), "to oneself")
	await settle(pilots[1], [pilots[0], pilots[2]])
	expect_eq(pilots[0].events, [["chat", "Привет", ids[1]]])
	expect_eq(pilots[1].events, [["note", null, ids[1]]])
	expect_eq(pilots[2].events, [["chat", "Привет", ids[1]], ["whisper", 2, ids[1]]])
	pilots[1].zone.leave_zone()
	await take(old, "peerLeft")
	for reader in [old, pilots[0].client]:
		expect(not reader.letters.any(func(it): return "addon" in it.type), "a script saw it")


func test_mistakes_are_refused_with_their_cause():
	var pilot = new_pilot()
	expect_refusal(pilot, "send_event", ["a"], Pilot.Zone.ERROR_NOT_IN_ZONE, "in no zone")
	await creator(address, {}, pilot)
	expect_refusal(pilot, "send_event", ["a", 1, "99999"], "UNKNOWN_PILOT", 'id "99999"')
	expect_refusal(pilot, "send_event", [""], "BAD_VALUE", "1 to 64 characters")


func test_an_old_server_is_named_as_the_cause():
	var tap = new_tap(place)
	tap.is_old = true
	var pilot = await creator(by_transport(address_of(tap)))
	for method in ["send_event", "set_my_property"]:
		expect_refusal(pilot, method, ["a", 1], "UNSUPPORTED_REQUEST", "the server is too old")
	var listing = await pilot.zone.list_zones(by_transport(address_of(tap)))
	expect_eq([listing.ok, listing.error, listing.zones], [false, "UNSUPPORTED_REQUEST", []])


func test_a_sender_that_is_too_fast_is_told_and_all_that_was_accepted_arrives():
	var pilots = await party(2, address)
	var accepted = 0
	var padding = "x".repeat(1000)
	expect_error("too fast")
	while pilots[0].zone.send_event("flood", [accepted, padding]):
		accepted += 1
	expect(accepted > 240 and pilots[0].refusals[0][0] == "TOO_FAST", "after %d" % accepted)
	await wait_for_events(pilots[1], accepted)
	expect_eq(numbers(pilots[1]).map(func(data): return data[0]), range(accepted))
	expect_eq([pilots[1].client.milestones(), pilots[1].missed], [["connected(false)"], []])


func test_events_sent_just_before_leaving_come_before_peer_left():
	var pilots = await party(3, address)
	var counts = []
	pilots[0].zone.peer_left.connect(func(_id): counts.append(pilots[0].events.size()))
	for number in 100:
		pilots[1].zone.send_event("last", number)
	pilots[1].zone.leave_zone()
	await wait_until(func(): return counts, "peer_left")
	pilots[2].zone.send_event("last", 100)
	pilots[2].free()
	await wait_until(func(): return counts.size() == 2, "the second peer_left")
	expect_eq([counts, numbers(pilots[0])], [[100, 101], range(101)])


func test_a_host_who_leaves_is_heard_to_the_end():
	var host = new_pilot()
	host.zone.host_port = 0
	await creator("", {}, host)
	var server = host.zone.get_server()
	var dial = func(_typed):
		var end = MemoryPeer.new()
		server.attach_peer(end, "guest")
		return end.other_end()
	Client.register_transport("plug", dial)
	var guest = await joiner(host.zone.code, by_transport(address_of(server)))
	for number in 2000:
		host.zone.send_event("last", number)
	host.zone.leave_zone()
	await wait_for_events(guest, 2000)
	expect_eq(numbers(guest), range(2000))


func test_both_directions_outlast_a_broken_link():
	var tap = new_tap(place)
	var stayer = await creator(address)
	var dropper = await joiner_behind(tap, stayer)
	for number in 300:
		if number % 100 == 50:
			tap.cut(number == 150)
		for pilot in [stayer, dropper]:
			expect(pilot.zone.send_event("count", number), "send_event")
		if number % 5 == 0:
			await get_tree().process_frame
	await settle(stayer, [dropper])
	await settle(dropper, [stayer])
	expect("connected(true)" in dropper.client.trace, "the link never broke")
	expect_eq([numbers(stayer), numbers(dropper), dropper.missed], [range(300), range(300), []])


func test_a_pilot_who_was_away_past_the_buffer_is_told():
	var tap = new_tap(place)
	var senders = await party(4, address)
	var dropper = await joiner_behind(tap, senders[0])
	# On a plug-in transport where nobody can host, their sum is how long a guest tries.
	dropper.client.reconnect_delays_s = [90.0]
	tap.is_down = true
	tap.cut()
	var block = PackedByteArray()
	block.resize(30_000)
	for count in 20:
		for sender in senders:
			expect(sender.zone.send_event("block", block), "send_event")
		await wait_s(0.24 if count > 6 else 0.0)
	for sender in senders:
		await wait_for_events(sender, 60)
	tap.is_down = false
	await wait_for_events(dropper, 60)
	await wait_until(func(): return dropper.missed.size() == 4, "events_missed")
	for sender in senders:
		await settle(sender, [dropper])
	expect(dropper.events.size() in range(60, 70), "%d of 80 came" % dropper.events.size())
	expect(ids_of(senders).all(dropper.missed.has), "the senders are named")


func test_a_handler_may_answer_leave_or_free_the_client():
	var pilots = await party(4, address)
	pilots[1].zone.event_received.connect(
		func(event, data, id): pilots[1].zone.send_event(event, data, id)
	)
	pilots[2].zone.event_received.connect(func(_event, _data, _id): pilots[2].zone.leave_zone())
	pilots[3].zone.event_received.connect(func(_event, _data, _id): pilots[3].client.free())
	pilots[3].set_process(false)
	for number in 3:
		pilots[0].zone.send_event("echo", number)
	await wait_for_events(pilots[0], 3)
	await wait_until(func(): return pilots[0].zone.peers.size() == 2, "two to leave")
	expect_eq(pilots.map(numbers), [[0, 1, 2], [0, 1, 2], [0], [0]])


func test_a_handler_that_sets_the_queue_keeps_the_events_in_order():
	var pilots = await party(2, address)
	var zone = pilots[0].zone
	var after = []
	zone.auto_queue = false
	zone.event_received.connect(func(_event, data, _id): zone.set_queue([str(data)]))
	zone.event_received.connect(func(_event, _data, _id): after.append(int(zone.queue[0])))
	for number in 1500:
		pilots[1].zone.send_event("ready", number)
	await wait_for_events(pilots[0], 1500)
	expect_eq(after, range(1500))
