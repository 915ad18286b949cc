extends "res://support/checks.gd"
## The race's judge and its courses, with no network and on a virtual clock.

## Two gates. At the top speed the first takes 10 s, and the second 10 s more.
const COURSE = [Vector2i(0, 0), Vector2i(0, -370), Vector2i(410, -370)]
const OPENED_AT = 90.0
## The zone's clock shows 100 at the first tick.
const START = 100.0 + RaceRules.COUNTDOWN_S


func _exit_tree():
	NetMatch.computer_count = 0
	RaceRules.bot_reports.clear()


func test_the_earlier_time_wins_whichever_report_comes_first():
	var steps = [_s(15), _gate(0, 1, 15), _gate(1, 1, 14), _gate(2, 1, 15), _s(15)]
	var run = _race(3, steps + [_gate(0, 2, 30), _gate(2, 2, 30), _gate(1, 2, 29.5)])
	expect_eq([run.result.outcome, run.result.places], ["finished", [2, 1, 2]])
	expect_eq(_column(run, "time"), [29500, 30000, 30000])
	expect(NetMatch.check_replay(run.replay).ok, "the replay differs")


func test_the_middle_clock_fixes_the_start_and_a_silent_racer_does_not_hold_it_up():
	var steps = [[0, "clock", [3000.0]], [1, "clock", [100.0]], [1, "clock", [95.0]]]
	steps += [[2, "clock", [90.0]], [3, "clock", [5.0]], [3, "clock", [1e300]]]
	var run = _run(4, steps + [_s(RaceRules.CLOCKS_S), [3, "clock", [102.0]]])
	expect_eq(_reasons(run), ["CLOCK_IS_SET", "BAD_TIME", "BAD_TIME", "CLOCK_IS_SET"])
	expect_eq(run.views[-1].start_at, START + RaceRules.CLOCKS_S)


func test_nothing_counts_before_the_start():
	var steps = [_gate(0, 1, 12), [0, "clock", [100.0]], _s(5), _gate(0, 1, 12)]
	var run = _run(1, steps + [_s(1), _gate(0, 1, -1)])
	expect_eq(_reasons(run), ["NOT_STARTED", "NOT_STARTED", "FALSE_START"])


func test_gates_count_in_order_and_once():
	var steps = [_s(25), _gate(0, 2, 25), _gate(0, 0, 25), _gate(0, 1, 25), _gate(0, 1, 25)]
	var run = _race(2, steps + [_s(15), _gate(0, 2, 40), _gate(0, 3, 52)])
	expect_eq(_reasons(run), ["WRONG_GATE", "WRONG_GATE", "WRONG_GATE", "NOT_RACING"])
	expect_eq([_column(run, "status"), run.result], [["finished", "racing"], {}])


func test_a_time_over_the_top_speed_is_rejected():
	var steps = [_s(10), _gate(0, 1, 9.9), _gate(0, 1, 10.1), _gate(0, 2, 20), _gate(0, 2, 20.2)]
	var run = _race(1, steps)
	expect_eq([_reasons(run), run.result.scores], [["OVER_TOP_SPEED", "OVER_TOP_SPEED"], [2]])


func test_a_time_from_long_before_its_report_is_rejected():
	var run = _race(1, [_s(40), _gate(0, 1, 33), _gate(0, 1, 35)])
	expect_eq([_reasons(run), _column(run, "time")], [["BACKDATED"], [35000]])


func test_after_a_stall_true_times_count_at_once_or_when_the_ticks_have_caught_up():
	var steps = [_s(5), _gate(0, 1, 30), _gate(0, 2, 100), _s(70), _gate(0, 2, 100)]
	var run = _race(1, steps)
	expect_eq([_reasons(run), _column(run, "time")], [["AHEAD"], [100000]])


func test_gates_flown_without_a_connection_count_on_the_return():
	var steps = [_s(20), _presence(0, "away"), _s(30), _presence(0, "back"), _s(1)]
	steps += [_presence(0, "away"), _s(20), _presence(0, "back"), _s(1), _gate(0, 1, 12)]
	var run = _race(2, steps + [_gate(0, 1, 17), _s(20), _gate(0, 2, 40)])
	expect_eq([_reasons(run), _column(run, "time")], [["BACKDATED", "BACKDATED"], [17000, 0]])


func test_whoever_drops_out_is_placed_by_their_gates():
	var steps = [_s(15), _gate(1, 1, 15), _gate(2, 1, 14), [0, "retire", ["finished"]]]
	steps += [[0, "retire", ["towed"]], _gate(0, 1, 15), [0, "retire", ["landed"]]]
	steps += [_presence(1, "left"), [2, "retire", ["crashed"]], _presence(3, "timed_out")]
	var run = _race(4, steps)
	expect_eq(_reasons(run), ["BAD_REASON", "NOT_RACING", "NOT_RACING"])
	expect_eq(_column(run, "status"), ["crashed", "left", "towed", "left"])
	expect_eq([run.result.places, run.result.scores], [[3, 2, 1, 3], [0, 1, 1, 0]])


func test_a_winner_who_leaves_still_wins_and_the_rest_have_a_limit():
	var steps = [_s(25), _gate(0, 1, 20), _gate(0, 2, 31), _presence(0, "left")]
	var end = 31 + RaceRules.AFTER_WINNER_S
	steps += [_s(end - 25 + 1), _gate(1, 1, end + 1), _s(RaceRules.LATE_S)]
	var run = _race(2, steps)
	expect_eq([_reasons(run), _column(run, "status")], [["TOO_SLOW"], ["finished", "too_slow"]])
	expect_eq(run.result.places, [1, 2])


func test_a_race_that_nobody_finishes_ends():
	var run = _race(1, [_s(RaceRules.LIMIT_S + RaceRules.LATE_S + 1)])
	expect_eq([run.result.outcome, _column(run, "status")], ["finished", ["too_slow"]])


func test_the_result_of_a_full_zone_fits():
	var run = _race(16, range(16).map(func(slot): return [slot, "retire", ["too_slow"]]))
	expect_eq(run.result.standings.size(), 16)


func test_a_bot_is_judged_by_its_reports_and_the_start_needs_no_clock_of_its():
	NetMatch.computer_count = 2
	RaceRules.bot_reports[1] = ["gate", [1, START + 12.0]]
	RaceRules.bot_reports[2] = ["gate", [1, START + 5.0]]
	var run = _run(3, [[0, "clock", [100.0]], _s(RaceRules.COUNTDOWN_S + 1)])
	expect_eq(run.views[-1].start_at, START)
	expect_eq(_column(run, "id"), ["bot-1", "1", "bot-2"])
	expect_eq(_column(run, "name"), [Bots.NAMES[0], "Player 1", Bots.NAMES[1]])
	expect_eq(_column(run, "status"), ["racing", "racing", "refused"])
	expect_eq(_column(run, "time"), [12000, 0, 0])
	RaceRules.bot_reports.clear()
	expect(NetMatch.check_replay(run.replay).ok, "the replay needs the reports")


func test_no_report_speaks_for_a_person_who_is_away():
	RaceRules.bot_reports[1] = ["retire", ["crashed"]]
	var run = _race(2, [_presence(1, "away"), _s(5)])
	expect_eq(_column(run, "status"), ["racing", "racing"])


func test_a_silent_bot_does_not_hold_the_result_up():
	NetMatch.computer_count = 1
	var steps = [[0, "clock", [100.0]], _s(RaceRules.COUNTDOWN_S), [0, "retire", ["landed"]]]
	expect_eq(_run(2, steps + [_s(RaceRules.BOT_LEG_S)]).result, {})
	var run = _run(2, steps + [_s(RaceRules.BOT_LEG_S + RaceRules.LATE_S + 1)])
	expect_eq([run.result.outcome, _column(run, "status")], ["finished", ["landed", "too_slow"]])


func test_a_race_that_all_people_have_left_keeps_its_standings():
	NetMatch.computer_count = 1
	var steps = [[0, "clock", [100.0]], [1, "clock", [100.0]], _s(30), _gate(0, 1, 20)]
	steps += [_gate(0, 2, 31), _presence(1, "left")]
	expect_eq(_run(3, steps).result, {})
	var run = _run(3, steps + [_presence(0, "left")])
	expect_eq(_column(run, "status"), ["finished", "left", "too_slow"])
	expect_eq(run.result.places, [1, 2, 2])


func test_bad_options_end_the_race_at_once():
	var courses = [null, [], [Vector2i.ZERO], [Vector2i.ZERO, "gate"], [Vector2i.ONE, Vector2i.ONE]]
	courses += [[Vector2i.ZERO, Vector2i.MAX], range(18).map(func(x): return Vector2i(x, 0))]
	var trials = courses.map(func(course): return {"course": course, "opened_at": 1.0})
	for trial in trials + [{"course": COURSE}]:
		var run = NetMatch.simulate(RaceRules.NAME, 1, [1], trial)
		expect_eq([run.ok, run.result.get("reason")], [true, "BAD_OPTIONS"], str(trial))


func test_a_gate_counts_inside_its_width_at_any_height_and_in_either_direction():
	var course = Course.new(COURSE)
	expect_eq(course.crossing(1, Vector3(39, 900, -369), Vector3(39, 900, -373)), 0.25)
	expect_eq(course.crossing(1, Vector3(0, 9, -371), Vector3(0, 9, -369)), 0.5)
	expect_eq(course.crossing(1, Vector3(41, 500, -369), Vector3(41, 500, -373)), -1.0)
	expect_eq(course.crossing(1, Vector3(0, 500, -360), Vector3(0, 500, -369)), -1.0)


func test_every_course_starts_fairly_and_the_judge_accepts_a_bots_flight_of_it():
	var terrain = Terrain.new()
	for layout in Course.LAYOUTS:
		var course = Course.new(layout)
		var first_leg = course.points[0].distance_to(course.points[1])
		for slot in 16:
			var start = course.start_of(slot, 16)
			var way = (start * Vector3(1, 0, 1)).distance_to(course.points[1])
			expect(absf(way - first_leg) < 0.01, "slot %d is %f m from the gate" % [slot, way])
			expect(start.y - terrain.height_at(start) > 100.0, "slot %d starts low" % slot)
		for pace in [BotRacer.SLOWEST_PACE, BotRacer.FASTEST_PACE]:
			seed(1)
			var steps = _flown(course, Air.new(terrain, Air.new_zone(0)), pace)
			var run = _race(1, steps, layout)
			expect_eq([_reasons(run), _column(run, "status")], [[], ["finished"]])


func test_the_top_speed_covers_the_strongest_tailwind():
	var air = Air.new(
		null, {"seed": 1, "forecast": Air.new_zone(0).forecast.merged({"windSpeedKmh": 99}, true)}
	)
	var strongest = range(3000).map(func(second): return air.wind(second).length()).max()
	expect(Glider.FAST_SPEED + strongest < RaceRules.TOP_SPEED, "a wing can be faster")


## The steps of a bot's flight from gate to gate.
func _flown(course, air, pace):
	var autopilot = Autopilot.new(air)
	autopilot.pace = pace
	var glider = Glider.new(air)
	var start = course.start_of(0, 1)
	glider.hold_at(start, atan2(start.x - course.points[1].x, start.z - course.points[1].z))
	glider.release(Glider.TRIM_SPEED)
	var steps = []
	var time = 0.0
	for number in range(1, course.gate_count() + 1):
		autopilot.route.assign(course.points.slice(number))
		var before = time
		var from = glider.position
		while glider.phase == "FLY" and course.crossing(number, from, glider.position) < 0.0:
			from = glider.position
			time += 0.1
			glider.step(autopilot.steer(glider, time), time, 0.1)
		expect_eq(glider.phase, "FLY", "at gate %d" % number)
		steps += [_s(int(time) - int(before)), _gate(0, number, time)]
	return steps


func _s(seconds):
	return seconds * RaceRules.TICK_RATE


func _gate(slot, number, seconds):
	return [slot, "gate", [number, START + seconds]]


func _presence(slot, event):
	return {"slot": slot, "presence": event}


func _run(slots, steps, course = COURSE):
	var run = NetMatch.simulate(
		RaceRules.NAME, slots, steps, {"course": course, "opened_at": OPENED_AT}
	)
	expect(run.ok, run.text)
	return run


## Plays `steps` from the moment of the start.
func _race(slots, steps, course = COURSE):
	var clocks = range(slots).map(func(slot): return [slot, "clock", [100.0]])
	return _run(slots, clocks + [_s(RaceRules.COUNTDOWN_S)] + steps, course)


func _reasons(run):
	var rejected = run.answers.filter(func(answer): return not answer.accepted)
	return Array(rejected.map(func(answer): return answer.reason))


func _column(run, key):
	return run.views[-1].standings.map(func(row): return row[key])
