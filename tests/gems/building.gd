extends "table.gd"
## What both modes share: the five, the maze, the stones and the waves.


func _ready():
	begin(CoopRules.NAME, 1)


func test_the_route_passes_the_checkpoints_in_turn_around_what_is_built():
	expect_eq([board().grid.size(), board().route], [37 * 37, Maze.route(Maze.empty_grid())])
	for y in range(16, 21):
		step([0, "place", [Vector2i(10, y)]])
	var cells = Array(board().route).map(Maze.cell_at)
	expect_eq(cells.size(), Maze.straight_route().size() + 6)
	var passed = 0
	for index in cells.size():
		passed += int(cells[index] == Maze.CHECKPOINTS[passed])
		expect(Board.content(board(), cells[index]) == Maze.Cell.FREE, "it runs through a gem")
		expect(index == 0 or cells[index].distance_squared_to(cells[index - 1]) == 1, "it jumps")
	expect_eq(passed, Maze.CHECKPOINTS.size())


func test_no_gem_or_stone_may_block_the_route_or_stand_on_a_checkpoint():
	var corner = Maze.CHECKPOINTS[3]
	for side in [Vector2i.UP, Vector2i.LEFT, Vector2i.DOWN]:
		step([0, "place", [corner + side]])
	refused("BLOCKS_ROUTE", 0, "place", [corner + Vector2i.RIGHT])
	refused("TAKEN", 0, "place", [corner + Vector2i.UP])
	for cell in [corner, Vector2i(-1, 0), Vector2i(37, 5), Vector2i(5, 1 << 30)]:
		refused("BAD_CELL", 0, "place", [cell])
	step([0, "place", [Vector2i(0, 0)]])
	step([0, "place", [Vector2i(36, 36)]])
	refused("NO_GEMS_LEFT", 0, "place", [Vector2i(1, 1)])
	step([0, "keep", [Vector2i(0, 0)]])
	refused("BLOCKS_ROUTE", 0, "move", [Vector2i(36, 36), corner + Vector2i.RIGHT, 15])


func test_the_draws_are_random_and_get_better():
	var hands = {}
	for match_seed in 12:
		begin(CoopRules.NAME, 1, {}, match_seed)
		expect_eq(seat(0).hand.size(), 5)
		hands[seat(0).hand] = true
	expect(hands.size() >= 11, "%d different hands" % hands.size())
	var best = [1, 10, 50].map(func(number): return Catalog.grade_for(number, 99))
	expect_eq([Catalog.grade_for(1, 0), best], [0, [1, 1, 4]])


func test_one_of_five_is_kept_and_the_rest_turn_to_stone():
	var hand = seat(0).hand
	step([0, "place", [Vector2i(1, 1)]])
	refused("GEMS_LEFT", 0, "keep", [Vector2i(1, 1)])
	begin(CoopRules.NAME, 1)
	var cells = place_five(0)
	refused("NOT_YOUR_GEM", 0, "keep", [Vector2i(1, 1)])
	step([0, "keep", [cells[2]]])
	expect_eq([board().towers.keys(), board().towers[cells[2]].kind], [[cells[2]], hand[2].kind])
	var stones = cells.map(func(cell): return Board.has_stone(board(), cell))
	expect_eq(stones, [true, true, false, true, true])
	refused("NOT_YOUR_GEM", 0, "keep", [cells[2]])
	next_round()
	refused("TAKEN", 0, "place", [cells[2]])
	step([0, "place", [cells[0]]])
	expect_eq(seat(0).five.keys(), [cells[0]], "a gem takes a stone's place")


func test_two_equal_gems_gain_a_grade_and_four_gain_two():
	for count in [2, 4]:
		begin(CoopRules.NAME, 1)
		deal(0, ["Ruby", "Ruby", "Ruby", "Ruby", ["Ruby", 1]])
		var cells = place_five(0)
		for parts in [[cells[4]], [cells[0]], [cells[1], cells[1], cells[1]], cells.slice(1, 3)]:
			refused("NO_MATCH", 0, "keep", [cells[0], parts])
		step([0, "keep", [cells[0], cells.slice(1, count)]])
		expect_eq(board().towers[cells[0]].grade, count / 2)
	var perfect = {"kind": "Ruby", "grade": 4}
	expect_eq(Catalog.combine([perfect, perfect]), {})


func test_each_recipe_needs_its_parts_and_its_price():
	for kind in Catalog.RECIPES:
		var recipe = Catalog.RECIPES[kind]
		var parts = recipe.parts.keys().map(func(part): return [part, recipe.parts[part]])
		begin(CoopRules.NAME, 1)
		deal(0, parts + [parts[0], [parts[0][0], parts[0][1] - 1]])
		var cells = place_five(0)
		rig(["boards", 0, "gold"], recipe.price - 1)
		refused("NO_MATCH", 0, "keep", [cells[0], [cells[1], cells[3]], recipe.price])
		refused("NO_MATCH", 0, "keep", [cells[4], cells.slice(1, 3), recipe.price])
		refused("PRICE_CHANGED", 0, "keep", [cells[0], cells.slice(1, 3), 0])
		refused("NO_GOLD", 0, "keep", [cells[0], cells.slice(1, 3), recipe.price])
		rig(["boards", 0, "gold"], recipe.price)
		var choice = Choices.at(run().views[0], {}, 0, cells[1])[-1]
		step([0, "keep", [cells[1], choice.parts, choice.price]])
		expect_eq([board().towers[cells[1]].kind, board().gold], [kind, 0])


func test_stones_are_removed_or_moved_and_towers_polished_for_gold():
	var tower = build(0)
	var stones = cells_of(0).slice(1)
	for cell in [tower, Vector2i(1, 1), Vector2i(-5, 99)]:
		refused("NO_STONE", 0, "remove", [cell, 10])
	for to in [stones[0], stones[1], tower]:
		refused("TAKEN", 0, "move", [stones[0], to, 15])
	step([0, "move", [stones[0], Vector2i(10, 18), 15]])
	expect_eq([board().gold, board().route.size()], [15, Maze.straight_route().size() + 2])
	step([0, "remove", [Vector2i(10, 18), 15]])
	expect_eq([board().gold, board().route], [0, Maze.straight_route()])
	expect(not Board.has_stone(board(), stones[0]), "the stone is still there")
	refused("NO_GOLD", 0, "remove", [stones[1], 20])
	rig(["boards", 0, "gold"], 1000)
	for level in Catalog.MAX_POLISH:
		step([0, "polish", [tower, 40 * (level + 1)]])
	refused("FULLY_POLISHED", 0, "polish", [tower, 240])
	expect_eq([board().gold, board().towers[tower].polish], [400, 5])
	start_wave()
	refused("NOT_BUILDING", 0, "remove", [stones[1], 20])
	refused("NOT_BUILDING", 0, "place", [Vector2i(1, 1)])


func test_a_wave_walks_at_30_ticks_a_second_and_costs_lives_at_the_castle():
	expect_eq(CoopRules.new()._info().tick_rate, 30)
	build(0)
	start_wave()
	step(30)
	expect_eq(board().enemies.values().map(func(it): return it.at), [30 * 150, 9 * 150])
	leak(0)
	step(1)
	expect_eq([board().lives, board().gold, board().enemies.size()], [19, 30, 2])


func test_each_kind_of_tower_does_what_it_says():
	var lost = {
		"Ruby": [9, 9, 0, 0],
		"Sapphire": [7, 0, 0, 0],
		"Emerald": [4, 0, 0, 0],
		"Topaz": [5, 5, 5, 0],
		"Diamond": [17, 0, 0, 0],
	}
	for kind in lost:
		var enemies = _after_one_shot(kind, {})
		expect_eq(enemies.map(func(it): return 1000 - it.health), lost[kind], kind)
		expect_eq(enemies[0].slow, 30 if kind == "Sapphire" else 0)
		expect_eq(enemies[0].poison, 4 if kind == "Emerald" else 0)
	expect_eq(_after_one_shot("Diamond", {"armour": 50})[0].health, 992)
	expect_eq(_after_one_shot("Diamond", {"flies": true})[0].health, 1000)
	expect_eq(_after_one_shot("Amethyst", {"flies": true})[0].health, 976)
	rig(["boards", 0, "enemies", 0, "health"], 1)
	step(Catalog.KINDS.Amethyst.reload)
	expect_eq([board().enemies.keys(), board().gold], [[1, 2, 3], 30 + state().wave.bounty])


func test_quick_messages_are_a_fixed_list_and_rate_limited():
	for phrase in [-1, GemsRules.PHRASES.size()]:
		refused("BAD_PHRASE", 0, "say", [phrase])
	for phrase in 3:
		step([0, "say", [phrase]])
	refused("TOO_CHATTY", 0, "say", [0])
	step(30)
	step([0, "say", [5]])
	expect_eq(run().notices.map(func(it): return it.data.phrase), [0, 1, 2, 5])


## Four enemies stand beside a tower at (7, 20), the last one out of its reach.
func _after_one_shot(kind, wave):
	begin(CoopRules.NAME, 1)
	deal(0, [kind, kind, kind, kind, kind])
	build(0)
	start_wave()
	wave.merge({"count": 0, "speed": 0})
	for key in wave:
		rig(["wave", key], wave[key])
	rig(["boards", 0, "enemies"], {0: enemy(19), 1: enemy(18), 2: enemy(16), 3: enemy(2)})
	step(1)
	return board().enemies.values()
