extends "table.gd"
## The rules of Last Survivor.


func _ready():
	begin(SurvivorRules.NAME, 3)


func test_two_to_four_get_a_board_each():
	for slots in [1, 5]:
		expect_eq(NetMatch.simulate(SurvivorRules.NAME, slots, []).error, "BAD_VALUE")
	for slot in 2:
		step([slot, "place", [Vector2i(10, 18)]])
	expect_eq(state().boards.map(func(it): return it.route.size()), [115, 115, 113])


func test_all_draw_the_same_and_meet_the_same_whatever_the_order_or_place_of_clicks():
	var histories = []
	for order in [[0, 1, 2], [2, 0]]:
		begin(SurvivorRules.NAME, 3)
		rig(["round"], 5)
		var history = []
		for number in 2:
			next_round()
			step(order.size())
			for slot in order:
				place_five(slot, number + order.size() - 2)
			var fives = order.map(func(slot): return seat(slot).five.values())
			expect_eq(fives.count(fives[0]), order.size())
			history.append([fives[0], state().wave])
		histories.append(history)
	expect_eq(histories[0], histories[1])
	expect(histories[0][0][0] != histories[0][1][0], "each round has the same gems")


func test_nobody_sees_a_rivals_unplaced_gems_nor_what_they_build_before_the_wave():
	deal(0, ["Ruby", "Ruby", "Ruby", "Ruby", "Ruby"])
	var old = build(0)
	next_round()
	var before = state().boards
	deal(0, ["Ruby", "Ruby", "Ruby", "Ruby", "Ruby"])
	step([0, "keep", [place_five(0, 1)[0], [old]]])
	step([0, "remove", [old, 10]])
	step([1, "place", [Vector2i(10, 18)]])
	for view in [run().views[2], run().views[-1]]:
		expect("kind" not in str(view.seats.slice(0, 2)), "it shows " + str(view.seats))
		expect_eq([view.boards, view.seats[1].unplaced, "facades" in view], [before, 4, false])
	expect_eq(run().views[1].seats[1].next, seat(1).hand[0])
	expect_eq(run().views[0].boards[0], board(0))
	start_wave()
	expect_eq(run().views[2].boards, state().boards)


func test_building_resolves_itself_after_60_s():
	begin(SurvivorRules.NAME, 2)
	var kept = build(0)
	step(60 * 30)
	expect_eq([state().stage, state().wave_began], ["wave", 60 * 30])
	expect_eq([seat(0).is_automatic, seat(1).is_automatic], [false, true])
	expect_eq([board(0).towers.keys(), board(1).towers.size(), board(1).gold], [[kept], 1, 30])


func test_a_casual_match_has_no_limit_and_building_ends_when_all_are_ready():
	for is_casual in [false, true]:
		begin(SurvivorRules.NAME, 3, {"casual": is_casual})
		expect_eq(state().deadline, GemsRules.NO_DEADLINE if is_casual else 60 * 30)
		for slot in 3:
			step(2)
			expect_eq(state().stage, "build")
			build(slot)
			step([slot, "ready", [true]])
		step(25)
		var walked = func(it): return it.enemies.values().map(func(one): return one.at)
		expect_eq(state().boards.map(walked), [[3750, 600], [3750, 600], [3750, 600]])


func test_the_next_round_waits_for_every_living_board():
	start_wave()
	step(1)
	empty_wave(0)
	step(40)
	expect_eq([state().round, state().stage], [1, "wave"])
	step([1, "surrender"])
	empty_wave(2)
	step(1 + GemsRules.RESPITE_TICKS)
	expect_eq([state().round, seat(0).hand.size(), seat(1).hand.size()], [2, 5, 0])


func test_whoever_is_out_stays_out_and_may_watch():
	begin(SurvivorRules.NAME, 4)
	step([1, "place", [Vector2i(1, 1)]])
	step([1, "surrender"])
	refused("OUT", 1, "place", [Vector2i(2, 2)])
	start_wave()
	rig(["boards", 2, "lives"], 1)
	leak(2)
	step(3)
	presence(2, "away")
	presence(2, "back")
	for slot in [1, 2]:
		refused("OUT", slot, "surrender")
		refused("OUT", slot, "ready", [true])
		expect_eq(run().views[slot].boards[0].enemies.size(), 1)
	expect_eq([run().result, board(2).enemies], [{}, {}])


func test_the_last_one_alive_wins_at_once_and_those_who_fall_together_share_a_place():
	begin(SurvivorRules.NAME, 4)
	step([3, "surrender"])
	start_wave()
	for index in [0, 2]:
		rig(["boards", index, "lives"], 1)
		leak(index)
	step(100)
	expect_eq([run().result.outcome, run().result.places, run().tick], ["victory", [2, 1, 2, 4], 2])


func test_if_the_last_two_fall_together_it_is_a_draw():
	step([0, "surrender"])
	start_wave()
	for index in [1, 2]:
		rig(["boards", index, "lives"], 1)
		leak(index)
	step(1)
	expect_eq([run().result.outcome, run().result.places], ["draw", [3, 1, 1]])


func test_leaving_is_giving_up_and_is_excused_once_one_is_out():
	step([0, "surrender"])
	presence(0, "left")
	step(1)
	presence(1, "left")
	expect_eq([run().result.places, run().result.excused], [[3, 2, 1], [0, 2]])


func test_one_who_times_out_holds_up_no_casual_match():
	begin(SurvivorRules.NAME, 2, {"casual": true})
	build(0)
	step([0, "ready", [true]])
	presence(1, "timed_out")
	expect_eq([state().stage, seat(1).is_automatic, board(1).lives], ["wave", true, 20])


func test_after_wave_50_the_enrage_is_declared_and_grows():
	rig(["round"], 49)
	next_round()
	expect_eq([state().round, state().wave.enrage], [50, 0])
	next_round()
	expect_eq([run().views[0].wave.enrage, run().result], [1, {}])
	var healths = [51, 52, 99].map(func(number): return Waves.make(number, 0, 1).health)
	expect_eq(healths[1], healths[0] + healths[0] / 4)
	expect(healths[2] > healths[1] * 1000, "it stops growing")


func test_at_a_technical_limit_the_living_draw():
	step([1, "surrender"])
	rig(["round"], Waves.LAST)
	next_round()
	expect_eq([run().result.outcome, run().result.places], ["draw", [1, 3, 1]])
	# Six hours of ticks are too many to play, so these rules are set to the last one by hand.
	var rules = SurvivorRules.new()
	begin(SurvivorRules.NAME, 3, {"casual": true})
	step([1, "surrender"])
	rules.state = state()
	rules.players.assign([{}, {}, {}])
	rules.tick = SurvivorRules.LIMIT_S * 30
	rules._tick()
	expect_eq(
		[rules._net_effects[0][1].outcome, rules._net_effects[0][1].places], ["draw", [1, 3, 1]]
	)
	expect(rules._info().time_limit_s > SurvivorRules.LIMIT_S, "the layer's limit comes first")
