extends "res://support/match_case.gd"
## Matches in a zone, among nodes of one process.


func test_a_lobby_a_match_and_its_replay():
	var pilots = await party(3, any_server())
	var nodes = pilots.map(new_match)
	nodes[2].hold_loading = true
	expect_error("only the zone's leader")
	expect_eq([nodes[1].open("vault"), nodes[0].open("vault", {"purse": 9})], [false, true])
	nodes[1].set_ready(true)
	var readiness = func(): return nodes[2].players.map(func(player): return player.is_ready)
	await wait_until(func(): return readiness.call() == [false, true, false], "the lobby")
	expect_eq([nodes[2].options, nodes[2].slot, nodes[2].view], [{"purse": 9}, -1, {}])
	nodes[0].set_ready(true)
	nodes[2].set_ready(true)
	await wait_for_phase(nodes, "loading")
	nodes[2].finish_loading()
	await wait_for_phase(nodes, "running")
	var player = {"name": "Pilot 2", "player_id": "", "presence": "present", "is_ready": true}
	player.merge({"id": pilots[1].zone.my_id, "is_computer": false, "choice": "", "last_slot": -1})
	expect_eq([nodes[2].players[1], nodes[2].slot], [player, 2])

	var answer = await nodes[2].command("buy", [4])
	expect_eq([answer.accepted, answer.data, nodes[2].view.purse], [true, 5, 5])
	await wait_until(func(): return answer.id in nodes[2].saved, "the save")
	await nodes[1].command("cheer", [[2]])
	nodes[0].command("end")
	await wait_for_phase(nodes, "finished")
	for node in nodes:
		expect_eq(node.phases, ["lobby", "loading", "running", "finished"])
		expect_eq(node.notices, [["cheer", {"from": 1}]] if node == nodes[2] else [])
		expect_eq([node.check_replay((await node.get_replay()).replay).result], node.results)
	expect_eq(pilots.map(func(pilot): return pilot.events), [[], [], []], "the games' own events")

	nodes[0].open("vault")
	await wait_for_phase(nodes, "lobby")
	expect_eq([nodes[1].view, nodes[1].result, nodes[1].options], [{}, {}, {}])
	nodes[0].abort()
	await wait_for_phase(nodes, "aborted")
	expect_error("ended before it began")
	expect_eq([nodes[1].get_replay().error, nodes[1].slot], [NetMatch.ERROR_NO_REPLAY, -1])
	pilots[1].zone.leave_zone()
	await wait_for_phase([nodes[1]], "none")


func test_a_match_may_be_opened_as_the_zone_is_entered_and_rules_may_come_late():
	var address = any_server()
	var host = new_pilot()
	var nodes = [new_match(host)]
	nodes[0].add_rules(rules_of("", '"min_players": 2'))
	host.zone.zone_entered.connect(func(_code): nodes[0].open("test"))
	nodes[0].set_ready(true)
	await creator(address, {}, host)
	expect_error('this game has no rules "test"')
	var guest = await joiner(host.zone.code, address)
	nodes.append(new_match(guest))
	await wait_until(func(): return nodes[1].errors, "the error")
	nodes[1].add_rules(rules_of("", '"min_players": 2'))
	nodes[1].set_ready(true)
	await wait_for_phase(nodes, "running")

	# These rules say nothing about presence, so whoever leaves forfeits.
	guest.zone.leave_zone()
	await wait_for_phase([nodes[0]], "finished")
	expect_eq([nodes[0].result.outcome, nodes[0].result.places], ["forfeit", [1, 2]])


func test_the_match_goes_on_when_its_leader_leaves_and_while_the_tree_is_paused():
	var pilots = await party(3, any_server())
	var nodes = await running_match(pilots)
	get_tree().paused = true
	var id = (await nodes[0].command("tag", ["kept"])).id
	await wait_until(func(): return id in nodes[0].saved, "the save")
	pilots[0].zone.leave_zone()
	await wait_until(func(): return nodes[2].epoch == 2, "the next epoch")
	expect((await nodes[1].command("end")).accepted, "the turn has passed on")
	await wait_for_phase(nodes.slice(1), "finished")
	expect_eq([nodes[2].view.tags, nodes[2].view.presences], [["kept"], ["0 left"]])


func test_a_game_cannot_reach_the_layer_with_an_event_or_play_offline_in_a_zone():
	var pilot = await creator(any_server())
	var node = new_match(pilot)
	expect_error("this game is in a zone")
	expect_eq(node.play_offline("vault"), false)
	pilot.zone.send_event("addon/match", null, pilot.zone.my_id)
	await wait_until(func(): return pilot.events, "the event")
	expect_eq(pilot.events, [["addon/match", null, pilot.zone.my_id]])


func test_a_handler_may_free_the_zone_or_the_match_node():
	var events = ["phase_changed", "players_changed", "view_changed", "notified", "command_saved"]
	for event in events + ["finished", "answer"]:
		for frees_zone in [false, true]:
			var pilots = await party(2, any_server())
			var nodes = pilots.map(new_match)
			var victim = weakref(pilots[0] if frees_zone else nodes[0])
			var strike = func(_a = null, _b = null):
				if victim.get_ref() and (frees_zone or event == "answer"):
					victim.get_ref().free()
				elif victim.get_ref():
					victim.get_ref().queue_free()
			if event != "answer":
				nodes[0].connect(event, strike)
			nodes.map(func(node): node.set_ready(true))
			nodes[0].open("vault")
			for command in ["cheer", "end"]:
				await wait_until(
					func():
						return (
							not victim.get_ref() or nodes[0].phase == "running" or nodes[0].result
						),
					event
				)
				if victim.get_ref():
					await nodes[0].command(command)
				if event == "answer":
					strike.call()
			await wait_until(func(): return not victim.get_ref(), event)
			if frees_zone:
				await wait_for_phase([nodes[0]], "none")
