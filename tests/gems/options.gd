extends "table.gd"
## What the lobby's options and the size of the team do to the rules, and the tally.


func test_a_smaller_team_starts_with_more_stones_which_leave_the_route_alone():
	for slots in range(1, 5):
		begin(CoopRules.NAME, slots)
		expect_eq(board().grid.count(Maze.Cell.STONE), [32, 16, 8, 0][slots - 1])
		expect_eq(board().route, Maze.route(board().grid))
	begin(SurvivorRules.NAME, 2)
	expect_eq(board().grid, Maze.empty_grid())


func test_the_steep_profile_scales_health_and_speed_whoever_leaves():
	var plain = Waves.make(20, 0, 1)
	for slots in range(1, 5):
		begin(CoopRules.NAME, slots, {"profile": "steep"})
		rig(["round"], 19)
		if slots > 1:
			presence(1, "left")
		next_round()
		var health = plain.health * [69, 291, 517, 781][slots - 1] / 100
		var speed = plain.speed * [69, 101, 119, 142][slots - 1] / 100
		expect_eq(state().wave, plain.merged({"health": health, "speed": speed}, true))


func test_difficulty_scales_health_in_both_modes_and_nonsense_is_normal():
	var percents = {"easy": 75, "hard": 150, "Hard": 100, 7: 100, [1]: 100}
	for level in percents:
		begin(CoopRules.NAME, 2, {"difficulty": level, "profile": [level]})
		expect_eq(state().wave.health, 10 * percents[level] / 100)
		begin(SurvivorRules.NAME, 2, {"difficulty": level, "profile": "steep"})
		expect_eq([state().wave.health, state().wave.speed], [5 * percents[level] / 100, 150])


func test_each_level_and_profile_has_its_own_leaderboard():
	var boards = {
		"1 waves, steep": {"profile": "steep"},
		"1 waves, easy, steep": {"profile": "steep", "difficulty": "easy"},
		"1 waves": {"difficulty": "normal", "equal_shares": true, "mode": "other"},
	}
	for mode in boards:
		begin(CoopRules.NAME, 1, boards[mode].merged({"waves": 1}))
		next_round()
		expect_eq(run().result.mode, mode)
	begin(SurvivorRules.NAME, 2, {"difficulty": "hard", "profile": "steep"})
	step([0, "surrender"])
	expect_eq(run().result.mode, "timed, hard")


func test_endless_co_op_goes_on_enraged_until_the_castle_falls():
	begin(CoopRules.NAME, 1, {"waves": Waves.LAST})
	rig(["round"], 50)
	next_round()
	expect_eq([run().result, state().wave.enrage], [{}, 1])
	start_wave()
	rig(["boards", 0, "lives"], 1)
	leak(0)
	step(1)
	expect_eq([run().result.mode, run().result.scores], ["endless", [5000]])
	var hardest = Waves.make_scaled(Waves.LAST, 0, Difficulty.scaling("hard", "steep", 4))
	expect(hardest.health > Waves.make(Waves.LAST, 0, 11).health, "the health overflows")


func test_co_op_keeps_its_score_at_the_time_limit():
	begin(CoopRules.NAME, 1)
	next_round()
	# Eight hours of ticks are too many to play, so these rules are set to the last one by hand.
	var rules = CoopRules.new()
	rules.state = state()
	rules.players.assign([{}])
	rules.tick = CoopRules.LIMIT_S * 30
	rules._tick()
	var result = rules._net_effects[0][1]
	expect_eq([result.outcome, result.scores], ["time_limit", [120]])


func test_with_equal_shares_nobody_spends_an_allys_gold_until_that_ally_is_gone():
	begin(CoopRules.NAME, 3, {"equal_shares": true})
	build(0)
	var stones = cells_of(0).slice(1)
	step([0, "remove", [stones[0], 10]])
	expect_eq(_allowances(), [0, 10, 10])
	refused("OVER_SHARE", 0, "remove", [stones[1], 15])
	next_round()
	rig(["boards", 0, "gold"], 26)
	expect_eq(_allowances(), [2, 12, 12], "what is not spent is kept")
	presence(2, "timed_out")
	step([1, "move", [stones[1], Vector2i(1, 1), 15]])
	expect_eq(_allowances().slice(0, 2), [8, 3])
	presence(2, "back")
	expect_eq(_allowances(), [2, 0, 11], "never more than the purse holds")


func test_after_each_wave_a_checkpoint_and_a_report_of_what_each_has_done():
	begin(CoopRules.NAME, 2)
	for slot in 2:
		deal(slot, range(5).map(func(_number): return ["Diamond", "Emerald"][slot]))
		build(slot)
	step([1, "remove", [cells_of(0)[1], 10]])
	start_wave()
	empty_wave(0)
	rig(["wave", "speed"], 0)
	# The Diamond fells the first, and the Emerald's shot and two bites of its poison the second.
	rig(["boards", 0, "enemies"], {0: enemy(18, 5), 1: enemy(17, 8)})
	step(1)
	for slot in 2:
		rig(["boards", 0, "towers", cells_of(slot)[0], "ready_at"], 9999)
	expect("report" not in run().views[0] and "tally" not in run().views[0], "a tally mid-wave")
	step(30 + GemsRules.RESPITE_TICKS)
	var first = [{"damage": 5, "kills": 1, "spent": 0}, {"damage": 8, "kills": 1, "spent": 10}]
	expect_eq(run().views[-1].report, {"round": 1, "wave": first, "total": first})
	next_round()
	expect_eq(state().report, {"round": 2, "wave": Tally.create(2), "total": first})
	var rules = CoopRules.new()
	rules.state = state()
	rules._end_wave()
	expect(["checkpoint"] in rules._net_effects, "no checkpoint is asked for")


func test_random_play_finds_no_fault():
	var given = {"equal_shares": true, "profile": "steep", "casual": true}
	for script in [CoopRules, SurvivorRules]:
		NetMatch.add_rules(script)
		var found = NetMatch.find_fault(script.NAME, 3, 150, given, 1)
		expect(found.ok, "%s after %s" % [found.text, found.steps])


func _allowances():
	return range(3).map(func(slot): return run().views[slot].seats[slot].allowance)
