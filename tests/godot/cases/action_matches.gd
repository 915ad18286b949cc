extends "res://support/match_case.gd"
## Input, prediction and rewinding, as scripts use them.

const INPUT = '"input": {"move": Vector2.ZERO, "fire": false, "gear": 1.0}, "rewind_s": 0.2'
const SHIPS = """func _setup():
	state = {"ships": players.map(func(_it): return {"at": Vector2.ZERO, "shots": 0}), "wind": 1}
func _tick():
	for slot in players.size():
		_predict(slot)
func _predict(slot):
	state.ships[slot].at += inputs[slot].move.limit_length() * inputs[slot].gear
	state.ships[slot].shots += int(inputs[slot].fire)
func _view(_slot):
	return {"ships": state.ships}
"""


func with_rules(source, info = INPUT, pilot = null):
	var node = new_match(pilot)
	expect(node.add_rules(rules_of(source, info)), "the rules")
	return node


func input(slot, value):
	return {"slot": slot, "input": value}


func test_a_guest_sees_its_input_at_once_and_the_leader_sees_it_later():
	var pilots = await party(2, any_server())
	var nodes = pilots.map(func(pilot): return with_rules(SHIPS, INPUT, pilot))
	pilots[1].client.simulate_link({"latency_ms": 300})
	nodes[0].open("test")
	nodes.map(func(node): node.set_ready(true))
	await wait_for_phase(nodes, "running")
	var guest = nodes[1]
	await wait_until(func(): return guest.predict() and guest.view_time > 2.0, "two seconds")
	expect(guest.set_input({"fire": true}) and guest.set_input({"move": Vector2.RIGHT}), "inputs")
	expect_eq([guest.predict().ships[1].shots, guest.view.ships[1].shots], [1, 0])
	expect(guest.predict().ships.is_read_only() and not guest.predict().has("wind"), "a view")
	await wait_until(func(): return nodes[0].view.ships[1].at.x > 3, "the move")
	guest.set_input({})
	var agree = func(): return guest.predict() == guest.view and guest.view == nodes[0].view
	await wait_until(agree, "the same picture")
	expect_eq([guest.view.ships[1].shots, guest.tick_rate, guest.errors], [1, 30, []])


func test_a_bad_input_is_refused_with_its_cause():
	var node = with_rules(SHIPS)
	expect(node.set_input("anything"), "there is no match to check it against")
	node.play_offline("test")
	expect(node.set_input({&"gear": 2}), "an int for a float, and a StringName for a key")
	var causes = {
		'the key "jump" is unknown; the keys are "move", "fire", "gear"': {"jump": true},
		'"fire": expected bool, got int': {"fire": 1},
		'"move": a number is NAN or infinite': {"move": Vector2.INF},
		"expected Dictionary, got Vector2": Vector2.ONE,
		"can't be sent": {"move": self},
	}
	expect_error("NetMatch.set_input")
	for cause in causes:
		expect(not node.set_input(causes[cause]), cause)
		expect_eq(node.errors[-1][0], "BAD_ARGUMENTS")
		expect_in(cause, node.errors[-1][1])
	node.play_offline("vault")
	expect(not node.set_input(1), "rules with no input")
	expect_in("the rules take no input", node.errors[-1][1])
	expect_error("NetMatch.add_rules")
	for info in ['"input": {"name": ""}', '"input": [1]', '"view_rate": 31', '"rewind_s": 2']:
		expect(not node.add_rules(rules_of("", info)), info)


func test_an_input_is_held_until_the_next_and_replays_exactly():
	var node = with_rules(SHIPS)
	var right = input(1, {"move": Vector2(5, 0), "fire": true})
	var run = node.simulate("test", 2, [2, right, 200, {"slot": 1, "presence": "away"}, 5])
	expect(run.ok, run.text)
	expect_eq(run.state.ships[1], {"at": Vector2(200, 0), "shots": 200})
	expect_eq(node.check_replay(run.replay).state, run.state)
	var replay = node.open_replay(run.replay)
	for tick in [170, 2, 3, 90]:
		replay.time = tick / 30.0
		expect_eq(replay.view.ships[1].shots, tick - 2)
	expect_in("steps[0] is a bad input", node.simulate("test", 1, [input(0, 3)]).text)


func test_an_input_may_be_a_single_value():
	var node = with_rules("func _tick():\n\tstate.x = state.get('x', 0) + inputs[0]", '"input": 0')
	expect_eq(node.simulate("test", 1, [input(0, 2.0), 3, input(0, -1), 1]).state, {"x": 5})


func test_a_failed_tick_is_undone_with_the_inputs_and_draws_before_it():
	if lacks_logger():
		return
	var source = """func _tick():
	state[tick] = [inputs[0], random_int(0, 999999) if tick != 3 or options.fails else 0]
	if tick == 3:
		state.erase(3)
		if options.fails:
			push_error("no")
"""
	var node = with_rules(source, '"input": 0')
	var steps = [input(0, 1), 1, input(0, 2), 3]
	expect_error("no")
	var failed = node.simulate("test", 1, steps, {"fails": true})
	expect_eq(failed.state, node.simulate("test", 1, steps, {"fails": false}).state)
	expect_eq([failed.error, failed.state.keys()], ["SCRIPT_ERROR", [1, 2, 4]])


func test_rewind_shows_the_last_tick_to_a_slot_with_no_lag_and_needs_its_bound():
	var source = "func _tick():\n\tstate = {'tick': tick, 'saw': rewind(0).to.get('tick', 0)}"
	expect_eq(with_rules(source).simulate("test", 1, [9]).state, {"tick": 9, "saw": 8})
	expect_error("rewind")
	expect_in('needs a "rewind_s"', with_rules(source, "").simulate("test", 1, [1]).text)


func test_check_mode_finds_a_prediction_that_differs_with_nobody_interfering():
	var steps = [input(0, {"move": Vector2.DOWN}), input(1, {"move": Vector2.UP}), 30]
	var drag = SHIPS.replace(
		"\t\t_predict(slot)", "\t\t_predict(slot)\n\t\tstate.ships[slot].at /= 2"
	)
	var run = with_rules(drag).simulate("test", 2, steps)
	expect_eq(run.error, "NOT_DETERMINISTIC")
	expect_in(
		'tick 3 differs at view["ships"][0]["at"]: _predict(0) gives Vector2(0, 1.75)', run.text
	)

	var hidden = SHIPS.replace("* inputs[slot].gear", "* state.get('wind', 2)")
	expect_eq(with_rules(hidden).simulate("test", 2, steps).error, "NOT_DETERMINISTIC")

	var towed = SHIPS.replace(
		"func _tick():", "func _tick():\n\tstate.ships[0].at += inputs[1].move / 2"
	)
	var hit = SHIPS.replace(
		"func _tick():", "func _tick():\n\tstate.ships[0].at.x += int(tick % 7 == 0)"
	)
	for source in [towed, hit]:
		run = with_rules(source).simulate("test", 2, steps)
		expect(run.ok, run.text)


func test_a_prediction_gets_no_secret_and_no_chance():
	var commands = """func do_draw(slot):
	while state.ships[slot].shots < 9:
		state.ships[slot].shots = random_int(0, 9) + roll([1], 1)
	return accept()
func do_peek(slot):
	state.ships[slot].shots = state.get("wind", 7)
	return accept()
func do_guard(slot):
	state.ships[slot].shots = 3
	if not is_predicting:
		state.wind += 1
	return accept()
"""
	var node = with_rules(SHIPS + commands)
	var run = node.simulate("test", 1, [[0, "draw"], [0, "guard"]])
	expect(run.ok, run.text)
	expect_in('command "peek" of slot 0 gives 7', node.simulate("test", 1, [[0, "peek"]]).text)

	node = with_rules(SHIPS.replace("int(inputs[slot].fire)", "random_int(0, 1)"))
	node.play_offline("test")
	await wait_until(func(): return node.view_time > 0, "a tick")
	expect_error("only the authority can draw a random number")
	expect_eq(node.predict(), node.view)
	await wait_until(func(): return node.predict() and node.errors, "the report")
	await wait_s(0.2)
	expect_eq([node.predict() == node.view, node.errors.size()], [true, 1])


func test_rules_with_no_ticks_predict_their_commands():
	var source = """const EMPTY = {"cards": []}
func _setup():
	state = {"hand": ["a", "b", "c"], "table": {"cards": []}}
func _predict(_slot):
	pass
func do_play(_slot, card: String):
	state.hand.erase(card)
	state.table = EMPTY if card == "c" else {"cards": state.table.cards + [card]}
	return accept() if card != "b" else reject("NO")
"""
	var pilots = await party(2, any_server())
	var nodes = pilots.map(func(pilot): return with_rules(source, "", pilot))
	nodes[0].open("test")
	nodes.map(func(node): node.set_ready(true))
	await wait_for_phase(nodes, "running")
	for card in ["c", "b", "a"]:
		nodes[1].command("play", [card])
		nodes[1].predict()
	var predicted = nodes[1].predict()
	expect_eq(
		[predicted, nodes[1].view.hand.size()], [{"hand": ["b"], "table": {"cards": ["a"]}}, 3]
	)
	await wait_until(
		func(): return nodes[1].predict() == predicted and nodes[1].revision == 2, "both"
	)
	expect_eq([nodes[1].view, nodes[1].errors], [predicted, []])
