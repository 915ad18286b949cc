extends "res://support/match_case.gd"
## What the layer does for the author of rules: checks, undoing, errors, and its test helpers.

const FAULTY = """
func _setup():
	state.gold = 10
func do_typo(slot: int) -> Dictionary:
	state.gold = 0
	state.gold += state.glod
	return accept()
func do_helper(slot: int) -> Dictionary:
	state.gold = 0
	finish()
	_divide(slot)
	return accept()
func _divide(by: int) -> int:
	return 1 / by
func do_engine(slot: int) -> Dictionary:
	state.gold = 0
	[].remove_at(3)
	return accept()
func do_forget(slot: int):
	state.gold = 0
func do_wait(slot: int):
	state.gold = 0
	await Engine.get_main_loop().process_frame
	state.gold = 0
func do_twice(slot: int):
	state.a = [{}]
	state.b = {"c": state.a[0]}
	return accept()
func do_packed(slot: int):
	state.a = PackedInt32Array([1])
	state.b = state.a
	return accept()
func do_object(slot: int):
	state.units = [{"path": AStar2D.new()}]
	return accept()
func do_huge(slot: int):
	state.text = "x".repeat(1 << 21)
	return accept()
func do_timer(slot: int):
	after(1, "free")
	return accept()
func do_wordy(slot: int):
	finish({"reason": "x".repeat(5000)})
	return accept()
func do_roll(slot: int):
	state.gold = roll([], 0)
	return accept()
func do_earn(slot: int):
	state.gold += 1
	return accept()
"""

const HALF_MADE = """
func _setup():
	state = {"ticks": 0, "gold": 10}
	after(5, _spoil)
func _tick():
	state.ticks += 1
	if tick % 10 == 0:
		_spoil()
func _presence(slot, event):
	_spoil()
func _spoil():
	state.gold -= 1
	notify("spoilt")
	finish()
	state.lost.x = 1
"""

const TYPED = """
enum Suit { HEARTS, SPADES }
const STATS = {"hp": [1, 2]}
func _setup():
	var ids: Array[int] = [1 << 62]
	var names: Dictionary[StringName, float] = {&"b": 7.0, &"a": -0.0}
	state.merge({"ids": ids, "names": names, 7: ^"a/b", "bytes": PackedByteArray([1, 2])})
	state.merge({"basis": Basis(), "words": PackedStringArray(["é", ""]), "one": STATS, "two": STATS})
	state.hp = 7
func do_echo(slot: int, count: int, share: float, ids: Array[int], by: Dictionary[String, float],
		suits: Array[Suit] = [], any = null, keys: Array[Key] = []):
	return accept([count, share, ids, by, suits, any])
func do_undone(slot: int):
	state.clear()
	return reject("NO")
func do_show(slot: int):
	return accept(state)
"""


func test_a_faulty_command_is_named_with_its_place_and_costs_only_itself():
	if lacks_logger():
		return
	var node = offline(FAULTY)
	var faults = {
		"typo": ".gd:10: Invalid access to property or key 'glod'",
		"helper": ".gd:18: Division by zero",
		"engine": ".gd:21: ",
		"forget": "did not return accept() or reject()",
		"twice": 'state["b"]["c"]: this Dictionary is in the state twice',
		"packed": 'state["b"]: this PackedInt32Array is in the state twice',
		"object": 'state["units"][0]["path"]: a value of the type Object',
		"huge": 'state["text"]: a value may take 1048576 bytes',
		"timer": 'the rules have no method "free"',
		"wordy": "a result may take 4096 bytes",
		"roll": ".gd:50: roll(): n must be 1 or more",
		"wait": "can't await",
	}
	for text in ["out of bounds", "roll()", "NetMatch: the command"]:
		expect_error(text)
	expect_script_error("'glod'")
	expect_script_error("Division by zero")
	for command in faults:
		var answer = await node.command(command)
		expect_eq([answer.accepted, answer.reason], [false, "SCRIPT_ERROR"], command)
		expect_in('the command "%s" of slot 0' % command, answer.text)
		expect(faults[command] in answer.text, answer.text)
		expect_eq(node.errors.pop_back(), ["SCRIPT_ERROR", answer.text])
	await wait_s(0.1)
	expect((await node.command("earn")).accepted, "the match goes on")
	expect_eq([node.view, node.phase, node.revision], [{"gold": 11}, "running", 1])


func test_arguments_are_checked_against_the_signature():
	var node = offline(TYPED)
	var data = (await node.command("echo", [1, 2, [3], {"a": 4}, [1], &"x"])).data
	expect_eq(data.slice(0, 2) + [data[3].a, data[4][0], data[5]], [1, 2.0, 4.0, 1, "x"])
	expect(data[2].is_typed() and data[3].is_typed(), "the containers are typed")
	var wrong = {
		"count: expected int, got the float 3.7": [3.7, 2, [], {}],
		"got the float 9007199254740992.0": [float(1 << 53), 2, [], {}],
		"ids: expected int, got String": [1, 2, ["3"], {}],
		"NAN or infinite": [1, NAN, [], {}],
		"4 to 7 arguments after the slot, not 1": [1],
		"4096 bytes": [1, 2, range(5000), {}],
	}
	for text in wrong:
		var answer = await node.command("echo", wrong[text])
		expect_eq(answer.reason, "BAD_ARGUMENTS")
		expect_in(text, answer.text)
	expect_error("NetMatch.command")
	expect_in("args[0]: a value of the type Object", (await node.command("echo", [self])).text)
	expect_in("must be an Array, not int", (await node.command("echo", 4)).text)
	expect_eq((await node.command("setup")).reason, "UNKNOWN_COMMAND")


func test_a_restored_state_keeps_its_types_and_its_order():
	var node = offline(TYPED)
	var before = (await node.command("show")).data
	expect_eq(before.keys(), ["ids", "names", 7, "bytes", "basis", "words", "one", "two", "hp"])
	expect_eq((await node.command("undone")).reason, "NO")
	expect_eq(var_to_str((await node.command("show")).data), var_to_str(before))
	expect_eq(var_to_str(node.view), var_to_str(before))
	expect_eq([before.ids[0], before.names.keys()[0], before.words[0]], [1 << 62, &"b", "é"])
	expect(node.view.ids.is_typed() and node.view.names.is_typed(), "the view is typed")
	expect(node.view.is_read_only() and node.view.one.hp.is_read_only(), "the view is read-only")


func test_a_view_follows_any_change_and_leaves_the_last_one_as_it_was():
	var node = offline("func do_put(slot: int, all: Dictionary):\n\tstate = all\n\treturn accept()")
	var dice = RandomNumberGenerator.new()
	dice.seed = 1
	var wanted = {}
	for step in 300:
		var old = [node.view, var_to_str(node.view)]
		wanted = _changed(wanted, dice, 0)
		await node.command("put", [wanted])
		expect_eq([node.view, node.view.keys()], [wanted, wanted.keys()])
		expect_eq(var_to_str(old[0]), old[1])


func test_simulate_plays_steps_with_no_network():
	var steps = [[1, "buy", [70]], [0, "buy", [70]], [0, "lend", [10]], [1, "cheer", [[0]]], 10]
	steps += [{"slot": 0, "presence": "left"}, [1, "end"]]
	var run = NetMatch.simulate("vault", 2, steps, {"purse": 80})
	expect_eq([run.ok, run.tick, run.state.purse, run.result.places], [true, 10, 15, [2, 1]])
	expect_eq(run.answers.map(func(answer): return answer.reason), ["", "NO_MONEY", "", "", ""])
	expect_eq(run.notices, [{"name": "cheer", "data": {"from": 1}, "slots": [0]}])
	expect_eq([run.views[1].secrets, run.views[-1].secrets], [[run.state.secrets[1]], []])
	expect_eq(NetMatch.check_replay(run.replay).hash, run.result.hash)
	expect_eq(NetMatch.simulate("vault", 2, steps, {"purse": 80}).result, run.result)
	expect(NetMatch.simulate("vault", 2, [], {}, 1).state.secrets != run.state.secrets, "the seed")
	expect_in("steps[1] must be", NetMatch.simulate("vault", 2, [1, ["buy"]]).text)
	expect_in("for 2 to 16 players, not 1", NetMatch.simulate("vault", 1, []).text)
	var late = [{"slot": 0, "presence": "left"}, [0, "end"]]
	expect_in("whose player isn't there", NetMatch.simulate("vault", 2, late).text)
	run = NetMatch.simulate("vault", 2, [[0, "tag", ["x".repeat(5000)]]])
	expect_eq(run.answers[0].reason, "BAD_ARGUMENTS")
	expect_eq(NetMatch.phase, "none")


func test_check_mode_finds_chance_the_clock_and_state_that_is_kept_outside():
	var sins = {"randi()": "", "Time.get_ticks_usec()": "", "count": "\tcount += 1\n"}
	for sin_source in sins:
		var source = "var count = 0\nfunc _tick():\n%s\tif tick == 7:\n" % sins[sin_source]
		var node = new_match()
		node.add_rules(rules_of(source + "\t\tstate.units = [{'hp': %s}]" % sin_source))
		var run = node.simulate("test", 1, [20])
		expect_eq([run.ok, run.error], [false, "NOT_DETERMINISTIC"])
		expect_in('tick 7 differs at state["units"][0]["hp"]', run.text)
		expect_error("NetMatch: tick 7 differs")
		node.check_mode = true
		node.play_offline("test")
		await wait_until(func(): return node.errors, "the check")
		expect_eq([node.errors[0][0], node.phase], ["NOT_DETERMINISTIC", "running"])


func test_check_mode_also_compares_views_answers_and_rejections():
	var sins = {
		'tick 0 differs at _view(0)["hand"]':
		"func _setup():\n\tkept = 1\nfunc _view(slot):\n\treturn {'hand': kept}",
		"was rejected with USED":
		"func do_x(slot):\n\tkept += 1\n\treturn accept() if kept == 1 else reject('USED')",
		"its answer or its hash": "func do_x(slot):\n\treturn accept(randi())",
		'tick 2 differs at state["seen"]: _view':
		"func _view(slot):\n\tif tick == 2:\n\t\tstate.seen = true\n\treturn {}",
	}
	var node = new_match()
	for text in sins:
		node.add_rules(rules_of("var kept = 0\n" + sins[text]))
		expect_in(text, node.simulate("test", 1, [[0, "x"], [0, "x"], 5]).text)


func test_a_cache_is_rebuilt_after_a_restore_and_a_view_must_not_write():
	var node = new_match()
	var source = "var twice\nfunc _setup():\n\tstate.n = 1\n"
	source += "func _restored():\n\ttwice = 2 * state.n\n"
	source += "func _tick():\n\tstate.n = twice\n\t_restored()\n"
	node.add_rules(rules_of(source))
	var run = node.simulate("test", 1, [4])
	expect_eq([run.ok, run.state], [true, {"n": 16}])
	node.add_rules(rules_of(source + "func do_x(slot):\n\ttwice = 0\n\treturn reject('NO')"))
	expect_eq(node.simulate("test", 1, [[0, "x"], 1]).state, {"n": 2})
	node.add_rules(rules_of(source + "func _view(slot):\n\tstate.erase('n')\n\treturn state"))
	expect_in("_view has changed the state", node.simulate("test", 1, [4]).text)


func test_a_replay_that_is_damaged_newer_or_for_changed_rules_says_so():
	var node = new_match()
	var source = "func do_add(slot: int):\n\tstate.sum = [1, %d]\n\treturn accept()"
	node.add_rules(rules_of(source % 2))
	var replay = node.simulate("test", 1, [3, [0, "add"]]).replay
	expect_eq(node.check_replay(replay).state, {"sum": [1, 2]})
	expect_in("damaged", node.check_replay(replay.slice(0, -1)).text)
	expect_eq(node.check_replay(PackedByteArray()).error, "BAD_REPLAY")
	node.add_rules(rules_of(source % 3))
	var check = node.check_replay(replay)
	expect_eq([check.error, check.tick, check.path], ["NOT_DETERMINISTIC", 3, 'state["sum"][1]'])
	replay[8] += 1
	expect_eq(node.check_replay(replay).error, "NEWER_REPLAY")


func test_rules_that_cannot_work_are_refused_with_the_cause():
	var node = new_match()
	var causes = {
		"is null": null,
		"extend NetMatchRules": Match,
		'the key "players" is unknown': rules_of("", '"players": 2'),
		'"tick_rate" must be a whole number from 1 to 120': rules_of("", '"tick_rate": 0'),
		"do_x: a command's first parameter must be the slot": rules_of("func do_x():\n\tpass"),
		"do_x: unit has a type": rules_of("func do_x(slot: int, unit: Node):\n\tpass"),
		"do_x: all has a type": rules_of("func do_x(slot: int, all: Array[Node]):\n\tpass"),
		"_init": rules_of("func _init(size):\n\tpass"),
	}
	expect_error("NetMatch.add_rules")
	expect_error("Error constructing")
	for cause in causes:
		expect(not node.add_rules(causes[cause]), cause)
		expect_eq(node.errors[-1][0], "BAD_RULES")
		expect_in(cause, node.errors[-1][1])


func test_a_fault_outside_a_command_is_told_once_and_a_bad_state_ends_the_match():
	if lacks_logger():
		return
	for text in ["NetMatch: _", "NetMatch: tick", "rules must not call NetMatch"]:
		expect_error(text)
	expect_script_error("'lost")
	var node = offline("func _tick():\n\tstate.ticks = tick\n\tstate.lost.x = 1")
	await wait_until(func(): return node.match_time() > 1.2, "more ticks")
	expect_eq([node.errors.size(), node.phase, node.view], [1, "running", {}])
	expect_eq(node.simulate("test", 1, [400]).result.reason, "SCRIPT_ERROR")
	node = offline(
		"func _tick():\n\tstate['lost' + str(tick)].x = 1\nfunc _view(slot):\n\treturn state.lost"
	)
	await wait_until(func(): return node.match_time() > 1.2, "more ticks")
	expect_eq(node.errors.size(), 2)
	node = offline("func _setup():\n\tstate.lost.x = 1")
	await wait_for_phase([node], "aborted")
	expect_eq(node.result.reason, "SCRIPT_ERROR")
	node = offline("func _tick():\n\tstate.it = RID() if tick == 3 else null\n\tcheckpoint()")
	await wait_for_phase([node], "aborted")
	expect_in('tick 3: state["it"]', node.errors[0][1])
	NetMatch.add_rules(rules_of("func do_x(slot: int):\n\tNetMatch.abort()\n\treturn accept()"))
	NetMatch.play_offline("test")
	expect_in("must not call NetMatch", (await NetMatch.command("x")).text)
	NetMatch.abort()


func test_a_failed_tick_timer_or_presence_leaves_nothing_behind():
	if lacks_logger():
		return
	expect_script_error("'lost")
	var node = new_match()
	node.add_rules(rules_of(HALF_MADE))
	var steps = [40, {"slot": 0, "presence": "away"}, 2]
	var run = node.simulate("test", 1, steps)
	expect_eq([run.error, run.result, run.notices], ["SCRIPT_ERROR", {}, []])
	expect_eq(run.state, {"ticks": 38, "gold": 10})
	expect_eq(node.check_replay(run.replay).state, run.state)
	# Outside check mode no state is read between two ticks.
	expect_error("NetMatch: ")
	node.play_offline("test")
	await wait_until(func(): return node.view_time > 1.2, "more ticks")
	var ticks = roundi(node.view_time * 30)
	expect_eq(node.view, {"ticks": ticks - floori(ticks / 10.0), "gold": 10})
	node.abort()
	await wait_for_phase([node], "aborted")
	expect(node.check_replay((await node.get_replay()).replay).ok, "the replay")


func test_a_failed_command_is_undone_in_a_game_that_has_silenced_its_errors():
	if lacks_logger():
		return
	expect_script_error("Division by zero")
	var node = offline(FAULTY)
	Engine.print_error_messages = false
	var answer = await node.command("helper")
	expect(not Engine.print_error_messages, "the game's setting stays")
	Engine.print_error_messages = true
	expect_eq([answer.reason, node.view, node.phase], ["SCRIPT_ERROR", {"gold": 10}, "running"])


func test_a_result_that_cannot_be_used_aborts_the_match():
	var node = new_match()
	for result in ["{'places': [1, 2]}", "{'scores': [NAN]}", "{'who': self}"]:
		for method in ["_tick()", "do_x(slot)"]:
			var source = "func %s:\n\tstate.n = 1\n\tfinish(%s)\n" % [method, result]
			node.add_rules(rules_of(source + ("\treturn accept()" if "do_" in method else "")))
			var run = node.simulate("test", 1, [1, [0, "x"]])
			expect_eq([run.result.get("reason"), run.state], ["BAD_RESULT", {}], result)
			expect_in("finish(): ", run.text)
			expect_eq(node.check_replay(run.replay).result, run.result)


func test_spectators_and_empty_lists_of_slots_get_nothing_unless_the_rules_ask():
	var node = new_match()
	var source = "func _setup():\n\tstate.hands = [7, 8]\n\tnotify('a')\n\tnotify('b', 0, [])\n"
	source += "func _view(slot):\n\treturn {'hand': state.hands[slot]}\n"
	node.add_rules(rules_of(source))
	var run = node.simulate("test", 2, [])
	expect_eq(run.views, [{"hand": 7}, {"hand": 8}, {}])
	expect_eq(run.notices.map(func(notice): return notice.slots), [null, []])
	node.add_rules(rules_of(source + "func _spectator_view():\n\treturn {'hands': 2}"))
	expect_eq(node.simulate("test", 2, []).views[-1], {"hands": 2})


func test_whole_floats_count_as_ints_and_a_rest_parameter_takes_the_rest():
	var node = new_match()
	var source = "func do_x(slot: int, n: int, by: Dictionary[int, int]):\n"
	node.add_rules(rules_of(source + "\tfinish({'places': [1.0]})\n\treturn accept([n, by])"))
	var steps = [2.0, [0, "x", [1, {1: 2, 1.0: 3}]], [0.0, "x", [3.0, {4.0: 5.0}]]]
	var run = node.simulate("test", 1, steps)
	expect_in("two keys stand for 1", run.answers[0].text)
	expect_eq([run.tick, run.answers[1].data, run.result.places], [2, [3, {4: 5}], [1]])
	# Rest parameters came with the same version of Godot as loggers.
	if lacks_logger():
		return
	node.add_rules(rules_of("func do_x(slot: int, n: int, ...rest):\n\treturn accept([n, rest])"))
	run = node.simulate("test", 1, [[0, "x", [1]], [0, "x", [1, "a", 2]], [0, "x"]])
	expect_eq([run.answers[0].data, run.answers[1].data], [[1, []], [1, ["a", 2]]])
	expect_in("1 or more arguments", run.answers[2].text)


func test_rules_play_the_replays_of_the_older_versions_that_they_name():
	var node = new_match()
	var source = "func _tick():\n\tstate.by = match_version()"
	node.add_rules(rules_of(source))
	var replay = node.simulate("test", 1, [3]).replay
	node.add_rules(rules_of(source, '"version": "2"'))
	expect_eq(node.check_replay(replay).error, "RULES_MISMATCH")
	node.add_rules(rules_of(source, '"version": "2", "replay_versions": [1]'))
	expect_eq(node.check_replay(replay).state, {"by": "1"})
	expect_eq(node.simulate("test", 1, [3]).state, {"by": "2"})


## A copy of `value` with some random changes.
func _changed(value, dice, depth):
	var leaves = [null, true, 1, 1.0, "1", "ü", Vector2i.ONE, PackedFloat32Array([dice.randf()])]
	if depth > 0 and (dice.randf() < 0.15 or not (value is Array or value is Dictionary)):
		var choices = leaves + ([[], {}, [], {}] if depth < 4 else [])
		return choices[dice.randi() % choices.size()] if dice.randf() < 0.5 else value
	var copy = value.duplicate()
	for key in copy.keys() if copy is Dictionary else range(copy.size()):
		copy[key] = _changed(copy[key], dice, depth + 1)
	var place = dice.randi() % 6
	if copy is Dictionary and not copy.erase(place):
		copy[place] = {}
	elif copy is Array and place < copy.size():
		copy.remove_at(place)
	elif copy is Array:
		copy.push_front([])
	return copy.duplicate(true)
