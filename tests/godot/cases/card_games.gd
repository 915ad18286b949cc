extends "res://support/match_case.gd"
## Draws, timers, computer players and the search for faults, as a card game uses them.

const CARDS = """func _setup():
	var deck = shuffled(range(12))
	var hands = [deck.slice(0, 6), deck.slice(6)]
	state = {"hands": hands, "turn": 0, "round": last_result.get("round", 0) + 1}
func _view(slot):
	return {"hand": state.hands[slot], "turn": state.turn, "round": state.round}
func do_play(slot: int, card: int):
	if slot != state.turn or card not in state.hands[slot]:
		return reject("BAD_MOVE")
	state.hands[slot].erase(card)
	state.turn = 1 - slot
	if state.hands[1].is_empty():
		finish({"round": state.round})
	return accept()
func _computer_move(slot, view):
	notify("peek", state)
	return ["play", [random_pick(view.hand)]] if view.turn == slot and state.is_empty() else null
"""


func with_rules(source, info = ""):
	var node = new_match()
	expect(node.add_rules(rules_of(source, info)), "the rules")
	return node


func test_draws_are_even_and_each_is_new():
	var source = """func _setup():
	state = {"orders": {}, "ints": {}, "floats": []}
	for count in 6000:
		var order = str(shuffled([1, 2, 3]))
		state.orders[order] = state.orders.get(order, 0) + 1
	for count in 200:
		state.ints[random_int(-2, 2)] = random_pick(["only"])
		state.floats.append(random_float(-1, 3))
"""
	var node = with_rules(source)
	var state = node.simulate("test", 1, []).state
	expect(state.orders.size() == 6 and state.orders.values().min() > 880, str(state.orders))
	expect(state.ints.has_all([-2, -1, 0, 1, 2]) and state.ints.size() == 5, str(state.ints))
	expect_near(state.floats.min(), -0.9, 0.1, "the least")
	expect_near(state.floats.max(), 2.9, 0.1, "the most")
	expect_eq(node.simulate("test", 1, []).state, state)
	expect(node.simulate("test", 1, [], {}, 1).state != state, "another seed")


func test_a_rejected_command_uses_up_no_draw_and_a_view_gets_none():
	var source = """func do_draw(_slot, keeps: bool):
	state[state.size()] = random_int(0, 999999)
	return accept() if keeps else reject("NO")
"""
	var keep = [0, "draw", [true]]
	var run = with_rules(source).simulate("test", 1, [keep, [0, "draw", [false]], 200, keep])
	expect(run.ok and run.state[0] != run.state[1], run.text)
	expect_eq(run.state, with_rules(source).simulate("test", 1, [keep, keep]).state)
	expect_error("random_int()")
	var peek = with_rules("func _view(_slot):\n\treturn {'next': random_int(0, 5)}")
	expect_in("only a call that may change the state can draw", peek.simulate("test", 1, []).text)
	var backwards = with_rules("func _setup():\n\trandom_int(1, 0)")
	expect_in("nothing to draw from 1 to 0", backwards.simulate("test", 1, []).text)


func test_timers_can_be_read_and_cancelled_also_in_the_call_that_sets_them():
	var source = """func _setup():
	state.rung = []
	for slot in 3:
		after(tick_rate * (1 + slot), _ring, [slot])
func _ring(slot: float):
	state.rung.append(slot)
func do_stop(slot, keeps: bool):
	var before = ticks_left(_ring, [slot])
	cancel_timer(_ring.bind(slot))
	var read = [before, ticks_left("_ring", [slot]), ticks_left(_ring)]
	after(5, _ring, [9])
	return accept(read + [ticks_left(_ring)]) if keeps else reject("NO")
"""
	var node = with_rules(source, '"tick_rate": 10')
	var run = node.simulate("test", 3, [4, [1, "stop", [false]], [0, "stop", [true]], 100])
	expect(run.ok, run.text)
	expect_eq([run.answers[1].data, run.state.rung], [[6, -1, 16, 5], [9.0, 1.0, 2.0]])
	node = with_rules("func _setup():\n\tcancel_timer('_rign')")
	expect_in('cancel_timer(): the rules have no method "_rign"', node.simulate("test", 1, []).text)


func test_a_computer_plays_from_its_view_alone_and_a_rematch_knows_the_last_result():
	var node = with_rules(CARDS, '"max_players": 2, "choices": ["north", "south"]')
	node.computer_count = 5
	node.set_choice("south")
	for count in [1, 2]:
		node.play_offline("test")
		var seats = node.players.map(func(it): return [it.is_computer, it.choice, it.last_slot])
		expect_eq(seats, [[false, "south", count - 2], [true, "", 2 * count - 3]])
		for card in node.view.hand:
			await wait_until(func(): return node.view.turn == 0, "the computer's move")
			expect_eq((await node.command("play", [card])).reason, "")
		await wait_for_phase([node], "finished")
		expect_eq([node.result.round, node.notices, node.errors], [count, [], []])
		expect_eq(node.check_replay((await node.get_replay()).replay).result, node.result)


func test_a_computers_malformed_move_is_reported():
	var away = [{"slot": 0, "presence": "away"}, 6]
	var causes = {
		"7": "the rules take no input", '["fly"]': 'no command "fly"', "[1]": "[name, args]"
	}
	for move in causes:
		var node = with_rules("func _computer_move(_slot, _view):\n\treturn " + move)
		expect_in(causes[move], node.simulate("test", 1, away).text)


func test_sound_rules_show_no_fault_and_bad_arguments_are_named():
	var node = with_rules(CARDS, '"min_players": 2')
	expect_eq(
		node.find_fault("test", 2), {"ok": true, "error": "", "text": "", "seed": 0, "steps": []}
	)
	expect_in("for 2 to 16 players, not 1", node.find_fault("test", 1).text)
	expect_eq(node.find_fault("chess", 1).error, "UNKNOWN_RULES")


func test_the_search_finds_the_shortest_way_to_each_kind_of_fault():
	var purse = """func _setup():
	state = {"coins": 10, "cards": [1, 2, 3], "is_open": false}
func _presence(_slot, _event):
	pass
func do_open(_slot):
	state.is_open = true
	return accept()
func do_note(_slot, _text: String, _at: Array[Vector2i], _by: Dictionary[int, float], _any, _n = 1):
	return accept()
func do_pay(_slot, count: int):
	if not state.is_open or count > state.coins:
		return reject("NO")
	%s
	return accept()
func _check_invariants():
	return "coins were made" if state.coins > 10 else ""
"""
	var faults = {
		"state.coins -= count": ["BAD_STATE", "_check_invariants: coins were made"],
		"state.luck = randi()": ["NOT_DETERMINISTIC", 'state["luck"]'],
		"state.card = state.cards[count]": ["SCRIPT_ERROR", 'the command "pay"'],
	}
	expect_script_error("Invalid access")
	for line in faults:
		var node = with_rules(purse % line)
		var found = node.find_fault("test", 2, 1000, {}, 5)
		expect_eq(found.steps.map(func(step): return step[1]), ["open", "pay"])
		for run in [found, node.simulate("test", 2, found.steps, {}, found.seed)]:
			expect_eq(run.error, faults[line][0])
			expect_in(faults[line][1], run.text)


func test_the_search_tries_extreme_inputs_and_shortens_the_wait():
	var source = """func _tick():
	state.far = state.get("far", 0) + int(inputs[0].length() > 1e5)
func _check_invariants():
	return "too far" if state.get("far", 0) > 2 else ""
"""
	var found = with_rules(source, '"input": Vector2.ZERO').find_fault("test", 1)
	expect_eq([found.error, found.steps.size(), found.steps[-1]], ["BAD_STATE", 2, 3])


func test_the_search_reaches_computers_and_latecomers():
	var source = """func _can_join(slot):
	return players.size() > slot and players[slot].is_computer
func _presence(_slot, event):
	state[event] = true
func _computer_move(slot, _view):
	return ["move"] if players[slot].is_computer else null
func do_move(slot):
	state.has_moved = state.get("has_moved", false) or players[slot].is_computer
	return accept()
func _check_invariants():
	return "both" if state.get("joined") and state.get("has_moved") else ""
"""
	var node = with_rules(source)
	expect(node.find_fault("test", 2).ok, "without a computer")
	node.computer_count = 1
	var found = node.find_fault("test", 2)
	expect_eq(found.steps, [3, {"slot": 1, "presence": "joined"}])
	expect_eq(node.simulate("test", 2, found.steps).error, "BAD_STATE")
