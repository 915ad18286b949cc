extends "res://support/checks.gd"
## Arena's rules, with no network.

const Rules = preload("res://rules.gd")


func hold(slot, input):
	return {"slot": slot, "input": input}


func test_the_rules_are_short():
	var lines = FileAccess.get_file_as_string("res://rules.gd").count("\n")
	expect(lines < 100, "%d lines" % lines)


func test_random_play_shows_no_fault():
	for slots in [2, 8]:
		var found = NetMatch.find_fault("arena", slots, 1200 / slots, {"goal": 2})
		expect(found.ok, "%s after %s" % [found.text, found.steps])


func test_three_hits_kill_and_the_goal_ends_the_match():
	var ships = NetMatch.simulate("arena", 2, []).state.ships
	var shoot = hold(0, {"aim": Vector2i(ships[1].at), "fire": true})
	var run = NetMatch.simulate("arena", 2, [shoot, 30])
	expect(run.ok, run.text)
	expect_eq([run.state.kills, run.views[0].wait, run.views[1].wait], [{0: 1, 1: 0}, -1, 51])
	expect_eq(NetMatch.simulate("arena", 2, [shoot, 21, hold(0, {}), 60]).state.ships[1].health, 3)
	var result = NetMatch.simulate("arena", 2, [shoot, 30], {"goal": 1}).result
	expect_eq([result.places, result.scores], [[1, 2], [1, 0]])


func test_a_cloud_hides_a_ship_until_it_fires():
	var way = Rules.CLOUDS[0] - NetMatch.simulate("arena", 2, []).state.ships[0].at
	var steps = [hold(0, {"move": way}), int(way.length() / 8)]
	var views = NetMatch.simulate("arena", 2, steps).views
	expect_eq([views[0].ships.keys(), views[1].ships.keys()], [[0, 1], [1]])
	views = NetMatch.simulate("arena", 2, steps + [hold(0, {"fire": true}), 1]).views
	expect(views[1].ships.has(0), "a shot gives it away")


func test_computers_fight_to_a_result():
	var away = range(3).map(func(slot): return {"slot": slot, "presence": "away"})
	var run = NetMatch.simulate("arena", 3, away + [3000], {"goal": 2})
	expect(run.ok, run.text)
	expect_eq(run.result.get("scores", []).max(), 2)
