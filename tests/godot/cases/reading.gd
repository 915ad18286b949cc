extends "res://support/flight_case.gd"
## The typed getters, other moments, and the game's own fields.


func test_the_getters_give_what_follow_shows():
	await meet()
	await circle()
	var node = adopt(Node3D.new())
	viewer.pilots.follow("1", node)
	await wait_s(0.1)
	# After a hitch of this machine, a late state may come between the move and the reading.
	var alike = [0]
	var count = func():
		var is_alike = viewer.pilots.get_pose("1").is_equal_approx(node.transform)
		var velocity_miss = viewer.pilots.get_velocity("1").distance_to(-8.33 * node.basis.z)
		alike[0] = alike[0] + 1 if is_alike and velocity_miss < 0.2 else 0
		return alike[0] == 30
	await wait_until(count, "30 frames alike")
	expect_eq(viewer.pilots.get_phase("1"), "FLY")


func test_an_unknown_pilot_reads_as_nothing():
	await meet()
	for pilots in [viewer.pilots, NetPilots]:
		expect_eq(pilots.get_pose("9"), Transform3D.IDENTITY)
		expect_eq([pilots.get_velocity("9"), pilots.get_phase("9")], [Vector3.ZERO, ""])
		expect_eq([pilots.get_extra("9", "a"), pilots.get_extra("9", "a", 5)], [null, 5])
		expect_eq(
			[pilots.get_extra_vector("9", "a"), pilots.sample_at("9", 1.0)], [Vector3.ZERO, {}]
		)
	expect_error("zone_time must be finite")
	expect_eq(viewer.pilots.sample_at("1", NAN), {})


func test_a_moment_is_a_guess_at_first_and_known_later():
	await meet()
	await circle()
	var moment = viewer.zone.zone_time() + 0.05
	var guess = viewer.pilots.sample_at("1", moment)
	expect_eq([guess.t, guess.mode, guess.name], [moment, "extrap", "Pilot 1"])
	await wait_until(func(): return viewer.pilots.sample_at("1", moment).mode == "interp", "states")
	# A hitch of this machine stops the wing for as long.
	expect_near(viewer.pilots.sample_at("1", moment).pos, on_circle(moment)[0], 5.0, "the position")


func test_a_leaders_own_bot_reads_as_it_was_just_set():
	await meet()
	var fly = func(x, phase, colors):
		var pos = Vector3.RIGHT * x
		sender.pilots.send_bot_state("bot-1", pos, LEVEL, Vector3.ZERO, phase, "Bot", "w", colors)
	var colors = {"hueDeg": 10.0, "sat": 0.5, "value": 1.0}
	fly.call(0.0, "STAND", colors)
	await wait_for_sample(viewer, "bot-1", "colors", colors)
	for step in [[1.0, "STAND"], [2.0, "RUN"], [3.0, "RUN"]]:
		fly.call(step[0], step[1], colors)
		expect_eq(
			[sender.pilots.get_pose("bot-1").origin.x, sender.pilots.get_phase("bot-1")], step
		)
	colors.hueDeg = 200.0
	fly.call(3.0, "RUN", colors)
	await wait_for_sample(viewer, "bot-1", "colors", colors)
	sender.pilots.remove_all_bots()
	await wait_for_event(viewer, "pilot_lost(bot-1)")
	fly.call(4.0, "RUN", colors)
	await wait_for_sample(viewer, "bot-1", "pos", Vector3.RIGHT * 4.0)


func test_bots_may_come_and_go_under_ever_new_ids():
	await meet()
	for number in 100:
		var id = "bot-%d" % number
		for x in 2:
			var pos = Vector3.RIGHT * x
			expect(sender.pilots.send_bot_state(id, pos, LEVEL, pos, "FLY", id, "w"), id)
		sender.pilots.remove_bot("bot-%d" % (number - 3))
	await wait_for_sample(viewer, "bot-99", "name", "bot-99")
	await wait_for_sample(viewer, "bot-97", "name", "bot-97")


func test_a_state_that_was_set_before_entering_gets_the_pilots_name():
	var pilot = new_pilot()
	pilot.pilots.set_local_state(Vector3.ZERO, LEVEL, Vector3.ZERO, "STAND", "sport")
	var host = await creator(address_of(new_server()))
	await joiner(host.zone.code, host.client.address, "Late", pilot)
	var is_named = func(letter): return letter.data.name == "Late"
	await wait_until(func(): return letters_of(host.client, "pilotState").any(is_named), "the name")


func test_interpolated_extras_are_those_of_the_poses_moment():
	await meet()
	viewer.pilots.interpolated_extras = ["flaps"]
	each_frame = func():
		var x = sender.zone.zone_time()
		sender.pilots.set_local_state(Vector3(x, 0, 0), LEVEL, Vector3.RIGHT, "FLY", "w")
		sender.pilots.set_local_extra({"pilotRel": Vector3(x, -1, 0), "flaps": x, "note": "hi"})
	await wait_for_sample(viewer, "1", "phase", "FLY")
	await wait_s(1.0)
	var in_step = [0]
	var count = func():
		var x = viewer.pilots.get_pose("1").origin.x
		var sample = viewer.pilots.sample("1")
		var misses = [
			viewer.pilots.get_extra_vector("1", "pilotRel").distance_to(Vector3(x, -1, 0)),
			absf(viewer.pilots.get_extra("1", "flaps") - x),
			absf(sample.extra.pilotRel.x - sample.pos.x),
		]
		in_step[0] = in_step[0] + 1 if misses.max() < 0.02 else 0
		return in_step[0] == 20
	await wait_until(count, "20 frames in step")
	expect_eq(viewer.pilots.get_extra("1", "note"), "hi")
	expect_eq(viewer.pilots.get_extra_vector("1", "note"), Vector3.ZERO)
	expect_error("at most 16 keys")
	viewer.pilots.interpolated_extras = range(17).map(str)
	expect_eq(viewer.pilots.interpolated_extras, PackedStringArray(["flaps"]))


func test_a_change_of_an_extra_has_a_signal():
	await meet()
	var changes = []
	viewer.pilots.pilot_extra_changed.connect(
		func(id, key, value): changes.append([id, key, value])
	)
	stand_at(Vector3.ZERO)
	var extras = [{"pilotRel": Vector3.UP}, {"pilotRel": Vector3.UP, "smoke": 1}, {"smoke": 1}]
	for index in extras.size():
		sender.pilots.set_local_extra(extras[index])
		await wait_until(func(): return changes.size() > index, "the change")
	await wait_s(1.2)
	var up = {"x": 0.0, "y": 1.0, "z": 0.0}
	expect_eq(changes, [["1", "pilotRel", up], ["1", "smoke", 1], ["1", "pilotRel", null]])


func test_passing_the_budget_is_reported():
	await meet()
	var reports = []
	sender.pilots.extra_budget_exceeded.connect(reports.append)
	sender.pilots.extra_budget = 1000
	expect_error('the extras ["log"] change too much for the extra_budget of 1000')
	each_frame = func():
		sender.pilots.set_local_state(Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "w")
		sender.pilots.set_local_extra({"log": str(clock()).lpad(400), "calm": 1})
	await wait_until(func(): return not reports.is_empty(), "the report")
	await wait_s(1.0)
	expect_eq(reports, [["log"]])


func test_a_game_may_hide_its_own_bots_and_let_them_time_out():
	await meet()
	sender.pilots.list_own_bots = false
	sender.pilots.bot_timeout_s = 1.0
	each_frame = sender.pilots.send_bot_state.bind(
		"bot-1", Vector3.UP, LEVEL, Vector3.ZERO, "FLY", "Bot", "w"
	)
	await wait_for_event(viewer, "pilot_appeared(bot-1, true)")
	expect(not sender.pilots.has_pilot("bot-1"), "it is listed")
	expect_eq(sender.traced(["pilot_appeared(bot"]), [])
	get_tree().paused = true
	await wait_s(2.5)
	expect_eq(viewer.traced(["pilot_lost"]), [], "in a pause")
	get_tree().paused = false
	each_frame = Callable()
	await wait_for_event(viewer, "pilot_lost(bot-1)")
