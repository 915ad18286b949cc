extends "res://support/zone_case.gd"
## States that a game sends through NetClient, with only fields of its own.

const PLACE = Vector3(100, 200, 300)


func test_a_pilots_state_without_a_pose_leaves_the_wing_where_it_is():
	var address = any_server()
	var pilots = await party(2, address)
	var old = await old_client(address)
	await join_zone(old, pilots[0].zone.code)
	pilots[0].body.pos = PLACE
	await wait_for_sample(pilots[1], "1", "pos", PLACE)
	old.say("pilotState", {"t": 0.1, "pos": {"x": 50}, "rot": {"w": 1}})
	await wait_for_sample(pilots[1], old.my_id, "pos", Vector3(50, 0, 0))
	old.letters.clear()

	for frame in 30:
		pilots[0].client.send("pilotState", {"chat": "hi"})
		old.say("pilotState", {"chat": "ho"})
		await get_tree().process_frame
		expect_near(pilots[1].pilots.sample("1").pos, PLACE, 0.5, "the addon's pilot")
		expect_near(pilots[1].pilots.sample(old.my_id).pos, Vector3(50, 0, 0), 0.5, "the old one")
	await wait_for_sample(pilots[1], old.my_id, "extra", {"chat": "ho"})
	var states = letters_of(old, "pilotState").filter(func(it): return "chat" in it.data)
	expect(states and states.all(func(it): return it.data.pos.x == 100), "an old client's view")


func test_a_zone_state_without_clock_and_queue_changes_neither():
	var address = any_server()
	var pilots = await party(2, address)
	var old = await old_client(address)
	await join_zone(old, pilots[0].zone.code)
	await wait_for_queue(pilots, ["1", "2", "3"])
	pilots[1].zone.zone_state_changed.connect(fail.bind("the queue has changed"))
	pilots[0].client.send("zoneState", {"winner": "Ann"})
	var has_winner = func(letter): return letter.data.get("winner") == "Ann"
	for reader in [old, pilots[1].client]:
		await wait_until(func(): return reader.letters.any(has_winner), "the game's field")
		var state = reader.letters.filter(has_winner)[0].data
		expect(state.queue == ["1", "2", "3"] and state.clock > 0.0, "it has come as %s" % state)
	await get_tree().process_frame


func test_the_same_from_a_leader_without_a_zone_node():
	var address = any_server()
	var leader = await online_client(address)
	var guest = new_pilot()
	guest.zone.join(await create_zone(leader), "Guest", address)
	await guest.zone.wait_for_entry()
	leader.send("zoneState", {"clock": 50, "queue": ["2"]})
	leader.send("zoneState", {"winner": "Ann"})
	await take(guest.client, "zoneState")
	await take(guest.client, "zoneState")
	await get_tree().process_frame
	expect(guest.zone.queue == ["2"] and guest.zone.zone_time() >= 50.0, "clock and queue hold")
