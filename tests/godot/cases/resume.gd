extends "res://support/zone_case.gd"
## Kept seats and their tokens, seen through a tap that breaks one pilot's connection.

var server
var tap
## Pilot 1, who leads and is connected through the tap.
var dropper
var stayer


## One who could host would tell the dropper the way around the tap.
func new_pilot():
	var pilot = super()
	pilot.zone.host_migration = false
	pilot.client.reconnect_delays_s = [0.1]
	return pilot


func meet(grace_s = 90.0):
	server = new_server()
	tap = new_tap(address_of(server))
	dropper = new_pilot()
	stayer = new_pilot()
	for pilot in [dropper, stayer]:
		pilot.zone.resume_grace_s = grace_s
	await creator(address_of(tap), {"botsCount": 1}, dropper)
	await joiner(dropper.zone.code, address_of(server), "Stayer", stayer)
	await wait_for_queue([dropper, stayer], ["1", "2", "bot-1"])
	await wait_for_sample(stayer, "1", "phase", "STAND")
	await wait_for_sample(dropper, "2", "phase", "STAND")
	for pilot in [dropper, stayer]:
		await wait_for_event(pilot, "pilot_appeared(bot-1, true)")
		pilot.trace.clear()


func drop():
	tap.is_down = true
	tap.cut()
	await wait_for_event(stayer, "peer_away(1)")
	await wait_until(func(): return dropper.zone.is_reconnecting, "is_reconnecting")


func come_back():
	tap.is_down = false
	await wait_for_event(stayer, "peer_returned(1)")
	await wait_until(func(): return not dropper.zone.is_reconnecting, "the return")


## The `resume` of the dropper's last `hello`.
func claim():
	return tap.sent.filter(func(letter): return letter.data.has("resume"))[-1].data.resume


func test_an_absent_pilot_keeps_their_place_and_blocks_nobody():
	await meet()
	await drop()
	await wait_for_event(stayer, "leader_changed(2, true)")
	await wait_until(stayer.zone.may_run, "the queue to pass over the absent pilot")
	await wait_s(6.0)
	expect_eq([stayer.zone.is_away("1"), stayer.zone.peers["1"].away], [true, true])
	expect_eq([stayer.pilots.sample("1").away, stayer.pilots.sample("1").mode], [true, "hold"])
	expect_eq([dropper.zone.in_zone, dropper.zone.my_id], [true, "1"])
	expect_eq(dropper.traced(["pilot_lost"]), [])

	await come_back()
	await wait_for_sample(stayer, "1", "away", false)
	await wait_for_queue([dropper, stayer], ["1", "2", "bot-1"])
	expect_eq(stayer.trace, ["leader_changed(2, true)", "peer_away(1)", "peer_returned(1)"])
	expect_eq(dropper.trace, ["leader_changed(2, false)"])


func test_a_returning_pilot_hears_just_the_differences():
	await meet()
	var leaver = await joiner(stayer.zone.code, address_of(server))
	await wait_for_event(dropper, "peer_joined(3)")
	await drop()
	leaver.zone.leave_zone()
	(await joiner(stayer.zone.code, address_of(server))).zone.leave_zone()
	await joiner(stayer.zone.code, address_of(server))
	await come_back()
	var differences = dropper.traced(["peer_", "zone_"]).slice(1)
	differences.sort()
	expect_eq(differences, ["peer_joined(5)", "peer_left(3)"])
	expect_eq(dropper.zone.peers, stayer.zone.peers)


func test_a_token_replaces_a_half_open_connection():
	await meet()
	tap.cut(true)
	await wait_for_signal(dropper.client, "connected(true)")
	await wait_s(0.5)
	expect_eq([stayer.trace, dropper.trace, dropper.zone.my_id], [[], [], "1"])
	expect_eq(server.zones_info()[0].pilots_count, 2)


func test_a_seat_has_one_token_which_shows_nowhere_and_a_wrong_one_changes_nothing():
	await meet()
	await drop()
	await come_back()
	var first = claim()
	stayer.trace.clear()
	await drop()
	var stranger = await open_socket(address_of(server))
	stranger.say("hello", {"gameVersion": VERSION, "resume": first.merged({"token": "0"}, true)})
	expect((await take(stranger, "welcome")).data.yourId != "1", "the stranger is a newcomer")
	await come_back()
	expect_eq(claim(), first)

	var places = {
		"the message signal": [dropper.client.letters, stayer.client.letters],
		"announcements": server.zones_info(),
		"the properties": [dropper.zone.peers, dropper.zone.zone, dropper.client.get_stats()],
	}
	for place in places:
		for secret in [first.token, first.token.sha256_text(), first.zoneKey]:
			expect(secret not in str(places[place]), "a secret shows in " + place)


func test_the_seat_ends_with_the_grace_period_and_its_token_with_it():
	await meet(5.0)
	await drop()
	await come_back()
	stayer.trace.clear()
	var dropped = clock()
	await drop()
	await wait_for_event(stayer, "peer_left(1)")
	expect(clock() - dropped >= 5.0, "the seat was freed early")
	await wait_for_event(dropper, "zone_left()")
	expect_within(5.0, dropped, "giving up")
	await wait_for_event(stayer, "pilot_lost(1)")
	var late = await open_socket(address_of(server))
	late.say("hello", {"gameVersion": VERSION, "resume": claim()})
	expect((await take(late, "welcome")).data.yourId != "1", "an expired token counts")


func test_without_a_grace_period_a_drop_is_a_leave_and_a_new_join():
	await meet(0.0)
	tap.cut()
	await wait_for_event(stayer, "peer_joined(3)")
	await wait_for_event(stayer, "peer_left(1)")
	expect_eq(stayer.traced(["peer_"]).size(), 2)


func test_leaving_while_away_ends_the_retries():
	await meet()
	await drop()
	dropper.zone.leave_zone()
	expect_eq([dropper.traced(["zone_"]), dropper.zone.is_reconnecting], [["zone_left()"], false])
	expect_eq(dropper.client.state, dropper.client.State.IDLE)


func test_without_migration_the_zone_ends_with_its_host():
	var pilots = [new_pilot(), new_pilot()]
	for pilot in pilots:
		pilot.zone.resume_grace_s = 2.0
	await creator("", {}, pilots[0])
	await joiner(pilots[0].zone.code, "", "Guest", pilots[1])
	pilots[0].zone.leave_zone()
	await wait_for_event(pilots[1], "zone_left()")
	expect_eq(pilots[1].traced(["host_changed"]), [])


func test_a_stranger_who_announces_the_zone_is_shown_no_token():
	await meet()
	var stranger = adopt(ScriptedServer.new())
	var entry = {"code": dropper.zone.code, "port": stranger.port}
	adopt(Discovery.new()).start_announcing(func(): return [entry])
	await drop()
	await wait_s(3.0)
	await come_back()
	expect_eq(stranger.sockets, [])
