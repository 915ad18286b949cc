extends "res://support/channel_case.gd"
## The player limit, the lock, kicks, public zones, and a seat's way back to a game that lost it.

const SEATS = "user://deltaplan_net/seats"


## Returns the error with which a new pilot's `join` ends.
func knock(code, pilot_name = "New", pilot = new_pilot()):
	pilot.zone.join(code, pilot_name, address)
	return (await pilot.zone.wait_for_entry()).error


func listed(pilot, code):
	var result = await pilot.zone.list_zones(address)
	expect(result.ok, "list_zones: " + result.text)
	return result.zones.filter(func(zone): return zone.code == code)


func test_the_limit_and_the_lock_each_refuse_with_their_own_code():
	var pilots = await party(2, address)
	var zone = pilots[0].zone
	expect_refusal(pilots[0], "set_player_limit", [17], "BAD_VALUE", "from 1 to 16")
	expect_refusal(pilots[1], "set_locked", [true], "NOT_LEADER", "only the zone's")
	expect(zone.set_player_limit(2), "set_player_limit")
	await settle(pilots[0], [pilots[1]])
	expect_eq(await knock(zone.code), zone.ERROR_ZONE_FULL)
	expect(zone.set_player_limit(3) and zone.set_locked(true), "set_locked")
	await settle(pilots[0], [pilots[1]])
	expect_eq(await knock(zone.code), zone.ERROR_ZONE_LOCKED)
	for pilot in pilots:
		expect_eq([pilot.zone.player_limit, pilot.zone.is_locked], [3, true])
		expect_eq([pilot.zone.properties, pilot.changes], [{}, []])
		expect("lobby_changed()" in pilot.trace, "lobby_changed")
	zone.set_locked(false)
	await settle(pilots[0], [pilots[1]])
	expect_eq(await knock(zone.code), "")


func test_a_kicked_pilot_hears_the_reason_and_may_join_again():
	var pilots = await party(3, address)
	var id = pilots[1].zone.my_id
	var code = pilots[0].zone.code
	expect_refusal(pilots[2], "kick", [id], "NOT_LEADER", "only the zone's leader")
	expect(pilots[0].zone.kick(id, "Слишком шумно"), "kick")
	await wait_for_event(pilots[1], "zone_left()")
	expect_eq(pilots[1].traced(["zone_"]), ["zone_entered()", "zone_error(KICKED)", "zone_left()"])
	expect_eq(pilots[1].error_texts, ["Слишком шумно"])
	await wait_for_event(pilots[2], "peer_left(%s)" % id)
	expect_eq(await knock(code, "Pilot 2", pilots[1]), "")


func test_a_pilot_who_is_kicked_while_away_does_not_slip_back_in():
	var tap = new_tap(place)
	var leader = await creator(address)
	var dropper = await joiner_behind(tap, leader)
	var id = dropper.zone.my_id
	tap.is_down = true
	tap.cut()
	await wait_for_event(leader, "peer_away(%s)" % id)
	leader.zone.kick(id)
	await wait_for_event(leader, "peer_left(%s)" % id)
	tap.is_down = false
	await wait_for_event(dropper, "zone_error(KICKED)")
	expect_eq(leader.zone.peers.size(), 1)


func test_only_a_public_zone_is_listed_and_listing_disturbs_no_zone():
	var pilots = await party(2, address)
	var zone = pilots[0].zone
	expect_eq(await listed(pilots[1], zone.code), [])
	expect_refusal(pilots[0], "set_public", [true, "é".repeat(65)], "BAD_VALUE", "at most 64")
	expect(zone.set_public(true, "é".repeat(64)) and zone.set_player_limit(4), "set_public")
	await settle(pilots[0], [pilots[1]])
	var entry = {"code": zone.code, "address": address, "title": "é".repeat(64)}
	entry.merge({"leader_name": "Pilot 1", "pilots_count": 2, "player_limit": 4})
	entry.merge({"is_locked": false, "needs_password": false})
	expect_eq(await listed(new_pilot(), zone.code), [entry])
	expect(pilots[1].zone.is_public, "is_public")
	zone.set_public(false)
	await settle(pilots[0], [pilots[1]])
	expect_eq(await listed(pilots[1], zone.code), [])
	expect_eq(pilots[1].client.milestones(), ["connected(false)"])


func test_a_game_that_went_without_a_goodbye_gets_its_seat_in_a_locked_zone():
	var tap = new_tap(place)
	var leader = await creator(address)
	var gone = await joiner_behind(tap, leader, "Bob")
	var id = gone.zone.my_id
	gone.zone.set_my_property("team", 2)
	leader.zone.set_locked(true)
	await settle(gone, [leader])
	await settle(leader, [gone])
	expect_eq(await knock(leader.zone.code, "Bob"), "ZONE_LOCKED", "a second game")
	tap.is_down = true
	tap.cut()
	await wait_until(func(): return gone.zone.is_reconnecting, "the loss of the link")
	gone.free()
	var forgetful = new_pilot()
	forgetful.zone.remember_seat = false
	expect_eq(await knock(leader.zone.code, "Bob", forgetful), "ZONE_LOCKED")
	expect_eq(await knock(leader.zone.code, "Cid"), "ZONE_LOCKED", "another name")

	# On a plug-in transport the seat is bound to the address's text, as it is behind a proxy.
	tap.is_down = false
	var way_back = place if address == place else by_transport(address_of(tap))
	var again = new_pilot()
	again.zone.join(leader.zone.code, " Bob ", way_back)
	expect_eq((await again.zone.wait_for_entry()).error, "")
	expect_eq([again.zone.my_id, again.client.my_id], [id, id])
	expect_eq(again.zone.peer_properties(id), {"team": 2})
	await settle(again, [leader])
	expect_eq(leader.traced(["peer_"]).filter(func(it): return "joined" in it).size(), 1)
	var files = DirAccess.get_files_at(SEATS).size()
	again.zone.leave_zone()
	expect_eq(DirAccess.get_files_at(SEATS).size(), files - 1, "the seat's file")
