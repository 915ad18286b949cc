extends "res://support/channel_case.gd"
## The properties of a zone and of its pilots.


func test_a_change_reads_back_at_once_and_everyone_hears_of_it_once():
	var pilots = await party(2, address)
	var zone = pilots[0].zone
	expect(zone.set_property("laps", [3]) and zone.set_my_property("ready", true), "set")
	expect(zone.set_property("laps", [3]), "the same again")
	expect_eq([zone.properties, zone.peer_properties(zone.my_id)], [{"laps": [3]}, {"ready": true}])
	zone.properties.laps.append("only a copy")
	await settle(pilots[0], [pilots[1]])
	expect(zone.set_property("laps", null) and zone.set_property("never set", null), "remove")
	await settle(pilots[0], [pilots[1]])
	await settle(pilots[1], [pilots[0]])
	for pilot in pilots:
		expect_eq(pilot.changes.size(), 3)
		expect([zone.my_id, "ready", true] in pilot.changes, "the pilot's property")
		var of_zone = pilot.changes.filter(func(change): return change[0] == "")
		expect_eq(of_zone, [["", "laps", [3]], ["", "laps", null]])
		expect_eq([pilot.zone.properties, pilot.zone.peer_properties("nobody")], [{}, {}])


func test_they_are_there_on_entering_and_end_with_the_pilot_and_the_zone():
	var pilots = await party(2, address)
	var id = pilots[1].zone.my_id
	pilots[0].zone.set_property("map", "alps")
	pilots[1].zone.set_my_property("color", Color.RED)
	await settle(pilots[0], [pilots[1]])
	await settle(pilots[1], [pilots[0]])
	var late = new_pilot()
	var seen = []
	var look = func(_argument): seen.append([late.zone.properties, late.zone.peer_properties(id)])
	late.zone.zone_entered.connect(look)
	late.zone.peer_left.connect(look)
	await joiner(pilots[0].zone.code, address, "Late", late)
	pilots[1].zone.leave_zone()
	await wait_for_event(late, "peer_left(%s)" % id)
	var all = [{"map": "alps"}, {"color": Color.RED}]
	expect_eq([seen, late.changes, late.zone.peer_properties(id)], [[all, all], [], {}])
	expect_outside(pilots[1].zone)
	await creator(address, {}, pilots[1])
	expect_eq([pilots[1].zone.properties, pilots[1].zone.peer_properties(id)], [{}, {}])


func test_only_the_leader_sets_the_zones_and_the_next_leader_goes_on():
	var pilots = await party(3, address)
	var heir = pilots[1]
	expect_refusal(heir, "set_property", ["round", 9], "NOT_LEADER", "only the zone's leader")
	pilots[0].zone.set_property("round", 1)
	pilots[0].zone.leave_zone()
	await wait_until(heir.zone.is_leader, "the lead")
	expect(heir.zone.set_property("round", heir.zone.properties.round + 1), "set_property")
	await settle(heir, [pilots[2]])
	expect_eq(pilots[2].changes, [["", "round", 1], ["", "round", 2]])


func test_a_pilot_who_resumes_catches_up_and_a_former_leaders_change_is_undone():
	var tap = new_tap(place)
	var dropper = await creator(by_transport(address_of(tap)))
	var stayer = await joiner(dropper.zone.code, address)
	var ids = ids_of([dropper, stayer])
	dropper.zone.set_property("old", 1)
	await wait_until_kept(tap, dropper, stayer)
	tap.is_down = true
	tap.cut()
	await wait_until(stayer.zone.is_leader, "the lead")
	stayer.zone.set_property("old", null)
	stayer.zone.set_my_property("score", 2)
	expect(
		dropper.zone.set_property("stale", 3) and dropper.zone.set_my_property("score", 4), "set"
	)
	tap.is_down = false
	await wait_until(func(): return dropper.refusals, "call_refused")
	await settle(dropper, [stayer])
	expect_eq(dropper.refusals[0][0], "NOT_LEADER")
	for pilot in [dropper, stayer]:
		expect_eq(pilot.zone.properties, {})
		expect_eq(ids.map(pilot.zone.peer_properties), [{"score": 4}, {"score": 2}])


func test_a_full_table_refuses_more_and_keeps_what_it_has():
	var pilot = await creator(address)
	for number in 64:
		expect(pilot.zone.set_my_property(str(number), number), "set_my_property")
	expect_refusal(pilot, "set_my_property", ["64", 1], "LIMIT_REACHED", "64 properties")
	var text = "x".repeat(8192)
	expect_refusal(pilot, "set_my_property", ["0", text], "LIMIT_REACHED", "8192 bytes")
	expect_eq(pilot.zone.peer_properties(pilot.zone.my_id)["0"], 0)


func test_a_handler_may_set_a_property_and_the_last_signal_has_the_last_value():
	var pilots = await party(2, address)
	var zone = pilots[0].zone
	zone.property_changed.connect(func(key, value): zone.set_property(key, mini(value + 1, 3)))
	zone.set_property("count", 1)
	await settle(pilots[0], [pilots[1]])
	for pilot in pilots:
		expect_eq([pilot.zone.properties, pilot.changes[-1]], [{"count": 3}, ["", "count", 3]])
