extends "res://support/zone_case.gd"
## The launch queue, as games drive it with their phases.

const FOUR_BOTS = ["bot-1", "bot-2", "bot-3", "bot-4"]


## An array that fills with `ID PHASE` whenever `viewer` shows someone begin to run or to fly.
func watch_launches(viewer):
	var launches = []
	viewer.pilots.pilot_changed.connect(
		func(id):
			var entry = "%s %s" % [id, viewer.pilots.sample(id).phase]
			if not entry.ends_with("STAND") and entry not in launches:
				launches.append(entry)
	)
	return launches


## Everyone may run only while first, and the first only.
func expect_one_runner(pilots):
	var running = pilots.filter(func(pilot): return pilot.body.phase == "RUN").size()
	for pilot in pilots:
		running += pilot.bots.values().filter(func(bot): return bot.phase == "RUN").size()
	expect(running <= 1, "%d are running at once" % running)


func test_three_pilots_launch_strictly_in_turn_and_the_bots_after_them():
	var address = address_of(new_server())
	var pilots = await party(3, address, {"botsCount": 2})
	var viewer = new_pilot()
	viewer.body.phase = "FLY"
	await joiner(pilots[0].zone.code, address, "Viewer", viewer)
	var order = ["1", "2", "3", "bot-1", "bot-2"]
	await wait_for_queue(pilots, order)
	expect_eq(pilots.map(func(pilot): return pilot.zone.may_run()), [true, false, false])
	expect_eq(order.map(pilots[2].zone.may_run), [true, false, false, false, false])

	for id in order:
		await wait_for_sample(viewer, id, "phase", "STAND")
	var launches = watch_launches(viewer)
	for pilot in pilots:
		pilot.launches = true
		pilot.bots_launch = true
	var is_over = func():
		expect_one_runner(pilots)
		return "bot-2 FLY" in launches
	await wait_until(is_over, "the last launch")
	var runs = launches.filter(func(entry): return entry.ends_with("RUN"))
	expect_eq(runs, order.map(func(id): return id + " RUN"))
	await wait_for_queue(pilots, [])


func test_a_leader_leaves_mid_queue_with_four_bots_in_the_air():
	var address = address_of(new_server())
	var leader = await creator(address, {"botsCount": 4})
	for bot in leader.bots.values():
		bot.phase = "FLY"
	var heir = await joiner(leader.zone.code, address)
	var viewer = await joiner(leader.zone.code, address)
	await wait_for_queue([heir, viewer], ["1", "2", "3"])
	var handed = []
	heir.pilots.bots_inherited.connect(handed.append_array)
	await wait_s(1.5)

	var last = {}
	var deadline = clock() + 7.0
	leader.zone.leave_zone()
	while clock() < deadline:
		await get_tree().process_frame
		for id in FOUR_BOTS:
			var now = {"at": clock(), "pos": viewer.pilots.sample(id).pos}
			var before = last.get(id, now)
			var reach = 2.0 * Pilot.SPEEDS.FLY * (clock() - before.at) + 0.5
			expect_near(now.pos, before.pos, reach, "the step of " + id)
			last[id] = now

	expect_eq(handed.map(func(bot): return bot.id), FOUR_BOTS)
	expect_eq([handed[3].name, handed[3].wing, handed[3].phase], ["Bot 4", "trainer", "FLY"])
	for pilot in [heir, viewer]:
		expect_eq(Array(pilot.pilots.get_pilot_ids()).filter(pilot.pilots.is_bot), FOUR_BOTS)
		expect_eq(pilot.traced(["pilot_lost"]), ["pilot_lost(1)"])
		expect_eq(Array(pilot.zone.queue), ["2", "3"])
	for id in FOUR_BOTS:
		expect(last[id].pos.z < -6.0 * Pilot.SPEEDS.FLY, id + " flies on")
	heir.launches = true
	await wait_for_queue([viewer], ["3"])


func test_who_is_off_the_ground_leaves_and_who_stands_again_joins_behind_the_live_pilots():
	var pilots = await party(2, address_of(new_server()), {"botsCount": 1})
	await wait_for_queue(pilots, ["1", "2", "bot-1"])
	var phases = {"FLY": "STAND", "TOW": "WALK", "LANDED": "STAND", "CRASHED": "WALK"}
	for phase in phases:
		pilots.reverse()
		var ids = ids_of(pilots)
		pilots[1].body.phase = phase
		await wait_for_queue(pilots, [ids[0], "bot-1"])
		pilots[1].body.phase = phases[phase]
		await wait_for_queue(pilots, ids + ["bot-1"])


func test_a_failed_launch_goes_behind_the_other_live_pilots():
	var pilots = await party(2, address_of(new_server()), {"botsCount": 1})
	await wait_for_queue(pilots, ["1", "2", "bot-1"])
	pilots[0].body.merge({"phase": "RUN", "run_s": -INF}, true)
	await wait_for_sample(pilots[1], "1", "phase", "RUN")
	pilots[0].body.phase = "STAND"
	await wait_for_queue(pilots, ["2", "1", "bot-1"])


func test_nobody_gets_ahead_of_a_running_bot():
	var leader = await creator("", {"botsCount": 2})
	leader.body.phase = "FLY"
	await wait_for_queue([leader], ["bot-1", "bot-2"])
	leader.bots["bot-1"].merge({"phase": "RUN", "run_s": -INF}, true)
	await wait_for_sample(leader, "bot-1", "phase", "RUN")
	leader.body.phase = "STAND"
	await wait_for_queue([leader], ["bot-1", "1", "bot-2"])


func test_standing_far_from_the_launch_point_is_not_queueing():
	var pilots = await party(2, address_of(new_server()))
	pilots[1].body = Pilot.new_body(Vector3(0, 0, 200), "LANDED")
	pilots[0].zone.set_launch_point(Vector3.ZERO)
	await wait_for_queue(pilots, ["1"])
	pilots[1].body.phase = "WALK"
	await wait_for_sample(pilots[0], "2", "phase", "WALK")
	await wait_s(0.5)
	expect_eq(Array(pilots[0].zone.queue), ["1"])
	pilots[1].body.pos.z = 100.0
	await wait_for_queue(pilots, ["1", "2"])

	pilots[0].zone.set_launch_point(Vector3.ZERO, 50.0)
	pilots[1].body.phase = "FLY"
	await wait_for_queue(pilots, ["1"])
	pilots[1].body.phase = "STAND"
	await wait_for_sample(pilots[0], "2", "phase", "STAND")
	await wait_s(0.5)
	expect_eq(Array(pilots[0].zone.queue), ["1"])
	pilots[0].zone.clear_launch_point()
	await wait_for_queue(pilots, ["1", "2"])


func test_a_game_may_keep_its_own_queue():
	var pilots = await party(3, address_of(new_server()))
	for pilot in pilots:
		pilot.zone.auto_queue = false
	pilots[0].zone.set_queue(["3", "tug", "2"])
	pilots[2].body.phase = "FLY"
	await wait_for_sample(pilots[0], "3", "phase", "FLY")
	await wait_for_queue(pilots, ["3", "tug", "2"])
	pilots[0].zone.leave_zone()
	await wait_for_event(pilots[2], "leader_changed(2, false)")
	await wait_s(1.2)
	expect_eq(Array(pilots[2].zone.queue), ["3", "tug", "2"])


func test_there_is_no_way_to_skip():
	var pilots = await party(2, address_of(new_server()))
	await wait_for_queue(pilots, ["1", "2"])
	expect_error("set_queue")
	for pilot in pilots:
		pilot.zone.set_queue(["2", "1"])
	pilots[1].client.send("zoneState", {"queue": ["2", "1"]})
	pilots[1].body.merge({"phase": "RUN", "run_s": -INF}, true)
	await wait_s(1.2)
	for pilot in pilots:
		expect_eq(Array(pilot.zone.queue), ["1", "2"])
