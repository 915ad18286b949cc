extends "player.gd"
## Calling, joining and dropping out of races, by keyboard. `takeover.gd` flies one to its end,
## and `bot_race.gd` has those with bots.


func _ready():
	super()
	var settings = Settings.new()
	settings.bots = 0
	settings.save()


func test_a_friend_calls_a_race_and_the_player_joins_and_drops_out():
	await create_game()
	var friend = new_friend()
	var rival = new_match(friend)
	await joiner(NetZone.code, address_of(NetZone.get_server()), "Коля", friend)
	await put(friend, "FLY")
	rival.set_ready(true)
	friend.zone.send_event(Race.CALL_EVENT, null, NetZone.my_id)
	await see(tr("R joins, N declines."))
	await shoot("race-invitation")
	await choose("Join the race")
	await wait_for_phase([rival], "running")
	await rival.command("clock", [friend.zone.zone_time()])
	await see(tr("Fly through the rings. W is faster, but costs height."))
	expect_eq(phase(), "TOW")
	await shoot("race-countdown")
	await wait_until(func(): return phase() == "FLY", "the start")
	expect(race().clock() >= 0.0, "let go early")
	var start = race().course.start_of(0, 2)
	var glider = flight().player.glider
	expect_near(glider.position, start, 15.0 + 20.0 * race().clock(), "the start")
	expect_in(tr("Gate %d") % 1, part("Pointers").shown[0].text)
	await shoot("race-start")
	await press(KEY_EQUAL)
	await see(tr("A tow takes you out of the race. Esc closes."))
	await press(KEY_ENTER)
	await see(tr("towed") + " · 0/5")
	await shoot("race-out")
	await rival.command("retire", ["landed"])
	await see(tr("Race result"))
	await see(tr("landed") + " · 0/5")
	await shoot("race-unfinished")

	await press(KEY_R)
	await see(tr("You are in. R backs out."))
	expect_eq(NetMatch.options.course, Course.LAYOUTS[1])
	await wait_until(
		func(): return NetMatch.players.any(func(seat): return seat.is_ready), "a seat"
	)
	await press(KEY_R)
	await see(tr("You fly on. R joins."))
	await wait_until(func(): return race()._empty_s > 0.0, "an empty lobby")
	race()._empty_s += Race.EMPTY_LOBBY_S
	await see(tr("The race is off."))


func test_a_race_waits_for_nobody_who_has_declined():
	await create_game()
	var friend = new_friend()
	var rival = new_match(friend)
	await joiner(NetZone.code, address_of(NetZone.get_server()), "Коля", friend)
	rival.set_ready(true)
	friend.zone.send_event(Race.CALL_EVENT, null, NetZone.my_id)
	await wait_until(func(): return rival.lobby_time_left() < RaceRules.JOIN_S, "the countdown")
	var left_s = rival.lobby_time_left()
	var declined_at = clock()
	await press(KEY_N)
	await see(tr("You can join the next race."))
	expect(clock() - declined_at < left_s - 1.0, "the race waited out its countdown")
	expect_eq([NetMatch.slot, NetMatch.lobby_time_left()], [-1, INF])


func test_alone_a_race_starts_at_once_and_a_crash_or_the_menu_ends_it():
	await create_game()
	await press(KEY_R)
	await wait_until(func(): return phase() == "TOW", "the countdown")
	expect(tr("Tell your friends this code") not in texts(), "the menu hides the start")
	flight().player.leave_line()
	flight().player.glider.position = Vector3(-650, -1, -2200)
	await see(tr("crashed") + " · 0/5")
	await see(tr("Crashed"))
	await see(tr("Race result"))
	await shoot("race-crash")
	await press(KEY_R)
	await wait_until(func(): return phase() == "TOW", "the second countdown")
	expect(tr("Crashed") not in texts(), "the summary hides the start")
	await press(KEY_ESCAPE)
	await choose("Give up the race")
	await see(tr("gave up") + " · 0/5")
	expect_eq(phase(), "FLY")


func test_a_guest_watches_a_race_calls_the_next_and_stays_in_it_under_a_new_leader():
	await start_game()
	var host = new_friend()
	var judge = new_match(host)
	await creator("", Air.new_zone(0), host)
	var address = address_of(host.zone.get_server())
	judge.open(RaceRules.NAME, {"course": Course.LAYOUTS[0], "opened_at": 0.0})
	judge.set_ready(true)
	await wait_for_phase([judge], "running")
	NetZone.join(host.zone.code, "Ann", address)
	await see(tr("You can join the next race."))
	await press(KEY_R)
	await judge.command("retire", ["gave_up"])
	await see(tr("Race result"))
	expect(flight().player.glider.is_waiting(), "a spectator was taken to the start")

	var rival = await rival_joins("Коля", address)
	await wait_until(func(): return NetZone.has_clock, "the clock")
	await press(KEY_R)
	await wait_until(func(): return host.events.size() > 0, "the call")
	expect_eq(host.events, [[Race.CALL_EVENT, null, NetZone.my_id]])
	judge.open(RaceRules.NAME, {"course": Course.LAYOUTS[1], "opened_at": host.zone.zone_time()})
	await see(tr("You are in. R backs out."))
	host.zone.leave_zone()
	await wait_until(NetZone.is_leader, "the lead")
	rival.set_ready(true)
	await wait_until(func(): return phase() == "TOW", "the countdown")
	expect_eq(NetMatch.players.size(), 2)
