extends "player.gd"
## Races with the zone's two bots.

const SHORT = [Vector2i(0, -500), Vector2i(0, -518), Vector2i(0, -528)]


func test_alone_the_player_races_the_bots_to_a_result_and_hears_it():
	await _create_calm_game()
	var sounds = adopt(RaceSounds.new(race()))
	var heard = []
	var listen = func():
		if sounds.stream:
			heard.append(sounds.stream)
			sounds.stream = null
	get_tree().process_frame.connect(listen)
	NetMatch.open(RaceRules.NAME, {"course": SHORT, "opened_at": NetZone.zone_time()})
	await wait_until(race().is_calling, "the lobby")
	await press(KEY_R)
	await wait_until(func(): return NetPilots.get_phase("bot-2") == "TOW", "the line")
	await see(tr("Race result"))
	get_tree().process_frame.disconnect(listen)
	var rows = race().result.standings
	expect_eq(rows.map(func(row): return row.status), ["finished", "finished", "finished"])
	for row in rows:
		expect(row.time > 1000, "%s took %d ms" % [row.name, row.time])
		await see(Look.race_time(row.time))
		await see(Roster.name_of(row))
	expect_eq(heard.slice(-4), [sounds._count, sounds._go, sounds._gate, sounds._finish])
	expect_eq(flight().bots.find("bot-1").autopilot.route, [], "it goes back to soaring")


func test_nobody_has_to_wait_for_bots_and_they_keep_no_lobby_open():
	await create_game()
	await press(KEY_R)
	await wait_until(func(): return phase() == "TOW", "the countdown")
	await see(tr("Kestrel"))
	var first = NetMatch.match_id
	var friend = new_friend()
	var rival = new_match(friend)
	await joiner(NetZone.code, address_of(NetZone.get_server()), "Коля", friend)
	await wait_for_phase([rival], "running")
	friend.zone.send_event(Race.CALL_EVENT, null, NetZone.my_id)
	expect_eq((await rival.command("retire", ["crashed"])).reason, "NOT_A_PLAYER")
	await press(KEY_ESCAPE)
	await choose("Give up the race")
	await see(tr("Only bots still fly. R calls the next race."))
	await shoot("race-only-bots")
	expect_eq(NetMatch.match_id, first, "a call has ended a person's race")
	await press(KEY_R)
	await see(tr("You are in. R backs out."))
	await see(tr("Swift"))
	await shoot("race-invitation-bots")
	var statuses = race().result.standings.map(func(row): return row.status)
	expect_eq(statuses, ["gave_up", "too_slow", "too_slow"])
	expect_eq(flight().bots.find("bot-1").glider.phase, "FLY")
	await press(KEY_R)
	await wait_until(func(): return race()._empty_s > 0.0, "an empty lobby")


func test_a_new_leader_flies_the_bots_on_from_where_they_are():
	await start_game()
	var host = new_friend()
	var judge = new_match(host)
	seed(1)
	await creator("", Air.new_zone(2), host)
	NetZone.join(host.zone.code, "Ann", address_of(host.zone.get_server()))
	await wait_until(func(): return NetZone.has_clock, "the zone")
	judge.computer_count = 2
	judge.open(RaceRules.NAME, {"course": SHORT, "opened_at": host.zone.zone_time()})
	judge.set_watching(true)
	await see(tr("R joins, N declines."))
	await press(KEY_R)
	await wait_until(func(): return phase() == "TOW", "the countdown")
	# The first bot hangs beyond a gate that its leader never reports. The second misses the start.
	host.bots["bot-1"] = Pilot.new_body(Vector3(0.0, Course.START_HEIGHT, -520.0), "TOW")
	await wait_until(func(): return race().clock() > 1.0, "the start")
	expect_eq(NetPilots.get_phase("bot-2"), "STAND", "a guest has moved a bot")
	host.zone.leave_zone()
	await see(tr("Race result"))
	var times = {}
	for row in race().result.standings:
		expect_eq(row.status, "finished", row.name)
		times[row.id] = row.time
	expect_eq(times.size(), 3)
	# The lead may move before the server does, and then each move begins an epoch.
	expect(NetMatch.epoch > 1, "the first judge is still in charge")
	expect(times["bot-1"] < times["bot-2"], "the first bot lost its lead: %s" % times)


## The wind is drawn from the seed, and must not blow a wing that nobody steers past a gate.
func _create_calm_game():
	await start_game()
	seed(1)
	NetZone.create(Air.new_zone(2), "Ann")
	await wait_until(func(): return NetPilots.has_pilot("bot-2"), "the bots")
