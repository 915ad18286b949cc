extends "table.gd"
## A pause by agreement.


func test_a_pause_needs_all_stops_the_wave_and_ends_on_anyones_word():
	begin(CoopRules.NAME, 2)
	start_wave()
	step(40)
	var unpaused = run().views[0]
	begin(CoopRules.NAME, 2)
	start_wave()
	for _time in 2:
		step([0, "pause", [true]])
	step(10)
	step([1, "pause", [true]])
	step(50)
	expect_eq([board().enemies[0].at, run().views[0].tick], [10 * 150, 11])
	refused("PAUSED", 0, "pause", [true])
	step([1, "pause", [false]])
	refused("NO_REQUEST", 0, "pause", [false])
	step(Pause.RESUME_TICKS + 30)
	expect_eq([run().views[0].boards, run().views[0].tick], [unpaused.boards, unpaused.tick])
	step([0, "pause", [true]])


func test_nobody_builds_in_a_pause_and_the_time_for_building_stands_still():
	begin(SurvivorRules.NAME, 2)
	rig(["deadline"], 10)
	_pause([0, 1])
	step(20)
	refused("PAUSED", 0, "place", [Vector2i(1, 1)])
	step([0, "pause", [false]])
	step(Pause.RESUME_TICKS + 9)
	expect_eq(state().stage, "build")
	step(1)
	expect_eq(state().stage, "wave")


func test_a_request_is_refused_or_lapses_and_cannot_be_repeated_at_once():
	begin(CoopRules.NAME, 2)
	refused("NO_REQUEST", 1, "pause", [false])
	step([0, "pause", [true]])
	step([1, "pause", [false]])
	expect_eq([run().notices[0].name, "pause" in state()], ["declined", false])
	refused("ASKED_LATELY", 0, "pause", [true])
	step([1, "pause", [true]])
	step(Pause.REQUEST_TICKS)
	expect_eq(["pause" in state(), run().views[0].tick], [false, Pause.REQUEST_TICKS])


func test_those_who_are_away_or_out_have_no_vote_and_a_deserted_pause_ends():
	begin(SurvivorRules.NAME, 3)
	step([2, "surrender"])
	presence(1, "away")
	_pause([0])
	refused("OUT", 2, "pause", [false])
	expect(Pause.is_on(state()), "it waits for more votes")
	for slot in 2:
		presence(slot, "timed_out")
	step(Pause.RESUME_TICKS)
	expect("pause" not in state(), "nobody is left who could end it")


func test_a_ranked_match_has_no_pause_unless_it_is_casual_and_a_pause_unranks_any_other():
	var duel = SurvivorRules.new()._info().modes[SurvivorRules.DUEL].options
	for rules_name in [CoopRules.NAME, SurvivorRules.NAME]:
		begin(rules_name, 2, duel)
		refused("NOT_CASUAL", 0, "pause", [true])
	for given in [{}, {"ranked": true, "casual": true}]:
		begin(SurvivorRules.NAME, 2, given)
		_pause([0, 1])
		step([0, "surrender"])
		expect_eq(run().result.get("is_ranked", true), "casual" in given)


func _pause(slots):
	for slot in slots:
		step([slot, "pause", [true]])
	step(1)
