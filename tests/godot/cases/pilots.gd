extends "res://support/flight_case.gd"
## NetPilots: what is sent, and how the others are shown.

const RED = {"hueDeg": 10.0, "sat": 0.5, "value": 1.0}


func test_outside_a_zone_there_is_nobody():
	NetPilots.set_local_state(Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "sport")
	NetPilots.clear_local_state()
	NetPilots.remove_bot("bot-1")
	NetPilots.unfollow("1")
	expect_eq([Array(NetPilots.get_pilot_ids()), NetPilots.sample("1")], [[], {}])
	expect_eq([NetPilots.has_pilot("1"), NetPilots.is_bot("1")], [false, false])


func test_a_sample_has_every_key():
	await meet()
	stand_at(Vector3(1, 2, 3), "LANDED", "racer", RED)
	await wait_for_sample(viewer, "1", "phase", "LANDED")
	await wait_for_sample(viewer, "1", "pos", Vector3(1, 2, 3))
	var sample = await wait_for_sample(viewer, "1", "mode", "interp")
	expect_near(sample.pos, Vector3(1, 2, 3), 0.001, "the position")
	expect(sample.t < viewer.zone.zone_time() - 0.1, "the past is shown")
	sample.erase("t")
	sample.erase("pos")
	var wanted = {"id": "1", "rot": LEVEL, "vel": Vector3.ZERO}
	wanted.merge({"phase": "LANDED", "name": "Pilot 1", "wing": "racer", "colors": RED})
	wanted.merge({"is_bot": false, "mode": "interp", "away": false, "extra": {}})
	expect_eq(sample, wanted)
	expect_eq([Array(viewer.pilots.get_pilot_ids()), viewer.pilots.is_bot("1")], [["1"], false])
	expect_eq(viewer.traced(["pilot_"]), ["pilot_appeared(1, false)"])


func test_a_change_of_phase_or_looks_is_signalled_once():
	await meet()
	stand_at(Vector3.ZERO)
	await wait_for_sample(viewer, "1", "phase", "STAND")
	await wait_for_sample(viewer, "1", "wing", "sport")
	await get_tree().process_frame
	var changes = []
	viewer.pilots.pilot_changed.connect(changes.append)
	var steps = [
		[["PILOT_PHASE_WALK"], "phase", "WALK"],
		[[7], "phase", "TOW"],
		[["tow", "racer"], "wing", "racer"],
		[["TOW", "racer", RED], "colors", RED],
		[["TOW", "racer"], "colors", null],
	]
	for step in steps:
		callv("stand_at", [Vector3.ZERO] + step[0])
		await wait_for_sample(viewer, "1", step[1], step[2])
	await wait_s(1.2)
	expect_eq(changes, ["1", "1", "1", "1", "1"])


func test_a_circling_glider_is_shown_where_it_was():
	await meet()
	await circle()
	var node = adopt(Node3D.new())
	viewer.pilots.follow("1", node)
	var checked = 0
	var calm_at = 0.0
	var deadline = clock() + 3.0 * PATIENCE_S
	while checked < 120 and clock() < deadline:
		await get_tree().process_frame
		var sample = viewer.pilots.sample("1")
		# After a hitch of the machine, the correction takes a moment to fade.
		if sample.mode != "interp":
			calm_at = clock() + 1.0
		elif clock() > calm_at:
			checked += 1
			var truth = on_circle(sample.t)
			expect_near(sample.pos, truth[0], 0.5, "the position")
			expect_near(sample.rot.angle_to(truth[1]), 0.0, 0.03, "the rotation")
			expect_near(sample.vel, truth[2], 1.0, "the velocity")
	expect_eq(checked, 120, "calm frames")


func test_follow_moves_a_node_in_world_space_and_keeps_its_scale():
	await meet()
	var parent = adopt(Node3D.new())
	parent.position = Vector3(100, 0, 0)
	var node = Node3D.new()
	node.scale = Vector3.ONE * 2.0
	parent.add_child(node)
	viewer.pilots.follow("1", node)
	var turned = Quaternion(Vector3.UP, 1.0)
	each_frame = sender.pilots.set_local_state.bind(Vector3(1, 2, 3), turned, Vector3.ZERO, 5, "w")
	await wait_until(func(): return node.global_position.distance_to(Vector3(1, 2, 3)) < 0.01, "it")
	await wait_s(0.5)
	expect_near(node.quaternion.angle_to(turned), 0.0, 0.01, "the rotation")
	expect_near(node.scale, Vector3.ONE * 2.0, 0.001, "the scale")

	viewer.pilots.unfollow("1")
	stand_at(Vector3(900, 0, 0))
	await wait_for_sample(viewer, "1", "pos", Vector3(900, 0, 0))
	expect_near(node.global_position, Vector3(1, 2, 3), 0.01, "a node that no longer follows")
	viewer.pilots.follow("1", node)
	parent.remove_child(node)
	await wait_s(0.1)
	node.free()
	await wait_s(0.1)


func test_a_teleport_snaps():
	await meet()
	stand_at(Vector3.ZERO)
	await wait_for_sample(viewer, "1", "pos", Vector3.ZERO)
	await wait_s(1.0)
	stand_at(Vector3(2000, 0, 0))
	var has_arrived = func():
		var x = viewer.pilots.sample("1").pos.x
		expect(x < 1.0 or x > 1999.0, "it sweeps through x = %f" % x)
		return x > 1999.0
	await wait_until(has_arrived, "the arrival")


func test_a_silent_pilot_is_extrapolated_then_held_then_lost_and_may_come_back():
	await meet()
	await circle()
	each_frame = Callable()
	sender.pilots.clear_local_state()
	var silenced = clock()
	await wait_for_sample(viewer, "1", "mode", "extrap")
	await wait_for_sample(viewer, "1", "mode", "hold")
	await wait_for_event(viewer, "pilot_lost(1)")
	expect(clock() - silenced > 4.5, "lost early")
	expect_within(5.0, silenced, "losing a silent pilot")
	expect_eq([viewer.pilots.has_pilot("1"), viewer.zone.peers.has("1")], [false, true])
	stand_at(Vector3.ZERO)
	await wait_for_sample(viewer, "1", "name", "Pilot 1")


func test_leaving_loses_pilots_at_once_on_both_sides():
	var pilots = await party(2, address_of(new_server()), {"botsCount": 1})
	await wait_for_event(pilots[0], "pilot_appeared(2, false)")
	await wait_for_event(pilots[1], "pilot_appeared(bot-1, true)")
	await wait_for_event(pilots[1], "pilot_appeared(1, false)")
	var left = clock()
	pilots[1].zone.leave_zone()
	await wait_for_event(pilots[0], "pilot_lost(2)")
	await wait_until(func(): return pilots[1].traced(["pilot_lost"]).size() == 2, "both losses")
	expect_within(1.0, left, "losing")
	expect_eq(Array(pilots[1].pilots.get_pilot_ids()), [])


func test_a_bot_holds_through_silence_until_it_is_removed():
	await meet()
	sender.pilots.send_bot_state("bot-7", Vector3.UP, LEVEL, Vector3.ZERO, "FLY", "Ива", "w", RED)
	for pilot in [sender, viewer]:
		var sample = await wait_for_sample(pilot, "bot-7", "pos", Vector3.UP)
		expect_eq([sample.is_bot, sample.name, sample.colors], [true, "Ива", RED])
		expect(pilot.pilots.is_bot("bot-7"), "is_bot")
	await wait_s(6.0)
	expect_eq(viewer.pilots.sample("bot-7").pos, Vector3.UP)
	sender.pilots.remove_bot("bot-7")
	for pilot in [sender, viewer]:
		await wait_for_event(pilot, "pilot_lost(bot-7)")


func test_only_the_leader_has_bots():
	await meet()
	viewer.pilots.send_bot_state("bot-1", Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "Bot", "w")
	await wait_s(0.5)
	expect_eq([sender.pilots.has_pilot("bot-1"), viewer.pilots.has_pilot("bot-1")], [false, false])


func test_the_games_own_fields_ride_along():
	await meet()
	sender.pilots.set_local_extra({"smoke": true, "pilotRel": Vector3.DOWN})
	each_frame = func():
		sender.pilots.set_local_state(Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "sport")
		sender.pilots.send_bot_state("bot-1", Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "Bot", "w")
	expect_eq(sender.pilots.set_bot_extra("bot-1", {}), false, "a bot that doesn't exist yet")
	each_frame.call()
	expect(sender.pilots.set_bot_extra("bot-1", {"mood": "calm"}), "set_bot_extra")
	var extra = {"smoke": true, "pilotRel": {"x": 0.0, "y": -1.0, "z": 0.0}}
	await wait_for_sample(viewer, "1", "extra", extra)
	await wait_for_sample(viewer, "bot-1", "extra", {"mood": "calm"})
	sender.pilots.set_local_extra({"smoke": false})
	await wait_until(func(): return not viewer.pilots.sample("1").extra.smoke, "the new value")


func test_wrong_arguments_are_named_and_nothing_goes_out():
	await meet()
	var nan = Vector3(NAN, 0, 0)
	var mistakes = [
		["pos", "set_local_state", [nan, LEVEL, Vector3.ZERO, "FLY", "w"]],
		["vel", "set_local_state", [Vector3.ZERO, LEVEL, Vector3.INF, "FLY", "w"]],
		["DIVE", "set_local_state", [Vector3.ZERO, LEVEL, Vector3.ZERO, "DIVE", "w"]],
		["colors", "set_local_state", [Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "w", "red"]],
		["gadget", "set_local_extra", [{"gadget": self}]],
	]
	for mistake in mistakes:
		expect_error(mistake[0])
		sender.pilots.callv(mistake[1], mistake[2])
	await wait_s(0.5)
	var states = letters_of(viewer.client, "pilotState")
	expect(states.all(func(letter): return letter.data.phase != "PILOT_PHASE_FLY"), "one went out")
	expect_eq(sender.client.milestones(), ["connected(false)"])


func test_a_senders_nonsense_moves_nobody_else():
	var address = address_of(new_server())
	var leader = await online_client(address)
	var code = await create_zone(leader)
	leader.send("zoneState", {"clock": 0.1})
	var pilots = [new_pilot(), new_pilot()]
	pilots[0].body.pos = Vector3(1, 2, 3)
	for pilot in pilots:
		pilot.zone.join(code, "Guest", address)
		await take(leader, "peerJoined")
		leader.send("zoneState", {"clock": 0.2})
	await wait_for_sample(pilots[1], "2", "pos", Vector3(1, 2, 3))

	var far = {"pos": Vector3(1e30, 0, 0), "wing": "w", "phase": 4}
	for t in [1e300, -1e300, 0.0]:
		leader.send("pilotState", far.merged({"t": t, "pilotId": "2"}))
		leader.send("pilotState", far.merged({"t": t, "pilotId": "2", "isBot": true}))
	for number in 500:
		leader.send("pilotState", far.merged({"pilotId": "bot-%d" % number, "isBot": true}))
	await wait_s(1.0)
	expect_eq(
		[pilots[1].pilots.sample("2").pos, pilots[1].pilots.is_bot("2")], [Vector3(1, 2, 3), false]
	)
	expect(pilots[1].pilots.get_pilot_ids().size() < 100, "the bots are capped")
	pilots[0].body.pos = Vector3(500, 0, 0)
	await wait_for_sample(pilots[1], "2", "pos", Vector3(500, 0, 0))


func test_handlers_may_call_back_in():
	await meet()
	var late = new_pilot()
	late.pilots.pilot_appeared.connect(
		func(id, _is_bot):
			late.pilots.follow(id, adopt(Node3D.new()))
			expect_eq(late.pilots.sample(id).id, id)
			late.zone.leave_zone()
	)
	late.pilots.pilot_lost.connect(late.pilots.unfollow)
	late.zone.join(sender.zone.code, "Late", sender.client.address)
	await wait_for_event(late, "zone_left()")
	await wait_s(0.3)
	expect_eq(late.traced(["pilot_lost"]).size(), late.traced(["pilot_appeared"]).size())
