extends "phone_case.gd"
## The game by touch alone, on a phone's screen.


func test_a_round_is_played_by_touch_while_the_phone_turns():
	await _start()
	await _press("Play alone, offline")
	await _see("Tap a cell")
	await _turn(UPRIGHT)
	expect(_board().cell_width() < 12.0, "the whole board is shown")
	var point = _board().point_of(Vector2i(10, 18))
	await _click_cell(Vector2i(10, 18))
	await _see("The route would be 114 cells (+2).")
	expect(_board().cell_width() >= 39.9, "a tap zooms in until a finger can hit a cell")
	expect_eq(_board().cell_at(point), Vector2i(10, 18), "the cell stays under the finger")
	for room in DISPLAYS.keys() + [ON_ITS_SIDE]:
		await _turn(room)
		expect(_board().cell_width() >= 39.9, "the zoom outlasts a turn to %s" % room)
		var sight = Rect2(Vector2.ZERO, _board().size)
		expect(sight.has_point(_board().point_of(Vector2i(10, 18))), "the cell stays in sight")
	await _see("The route would be 114 cells (+2).")
	expect_eq(_seat().five, {}, "after one tap")
	await _build()
	await _turn(UPRIGHT)
	await _click_cell(CELLS[1])
	await _press("Move · 15 gold")
	await _press("Leave the stone")
	await _see("Select a cell")
	await _click_cell(CELLS[1])
	await _press("Remove · 10 gold")
	await wait_until(func(): return NetMatch.view.boards[0].gold == 20, "the payment")
	await _press("Ready")
	await _see("The wave is running.")
	expect(not _board().is_zoomed(), "the wave is shown whole")
	await _press("Menu")
	await _see("Drag, pinch")
	await _press("End the match")
	await _press("Leave")


func test_fingers_drag_and_pinch_the_board_and_build_nothing_by_it():
	await _start()
	await _press("Play alone, offline")
	await _see("Tap a cell")
	await _turn(UPRIGHT)
	var board = _board()
	var middle = board.get_global_rect().get_center()
	var whole = board.cell_width()
	var near = Vector2(30.0, 0.0)
	await _swipe([[middle - near, middle - 4.0 * near], [middle + near, middle + 4.0 * near]])
	expect(absf(board.cell_width() / whole - 4.0) < 0.01, "as far as the fingers have spread")
	expect_eq(board.cell_at(board.size / 2.0), Maze.CENTRE)
	await _see("Select a cell")
	await _click_cell(Vector2i(17, 17))
	await _see("Place ")
	var from = board.point_of(Vector2i(17, 17))
	var way = Vector2(90.0, -60.0)
	await _swipe([[board.global_position + from, board.global_position + from + way]])
	expect(board.point_of(Vector2i(17, 17)).distance_to(from + way) < 1.0, "it follows the finger")
	expect_eq(_seat().five, {}, "a drag from the selected cell")
	var tremble = board.global_position + from + way
	await _swipe([[tremble, tremble + Vector2(4.0, 3.0)]])
	await wait_until(func(): return Vector2i(17, 17) in _seat().five, "a trembling tap to build")
	for corner in [Vector2i(36, 36), Vector2i(0, 0)]:
		await _click_cell(corner)
		await _click_cell(corner)
		await wait_until(func(): return corner in _seat().five, "a gem in the corner")
	await _swipe([[middle - 5.0 * near, middle - near], [middle + 5.0 * near, middle + near]])
	expect(not board.is_zoomed(), "a pinch stops at the whole board")
	NetMatch.abort()
	await _press("Leave")


func test_a_first_tap_shows_what_a_merge_would_use_up():
	await _start()
	await _play_with_two_rubies()
	await _turn(UPRIGHT)
	await _click_cell(CELLS[0])
	await _press("Merge into Flawed Ruby: ask Player 2")
	await _see("Tap again: Merge")
	await _frames(2)
	expect_eq(_one("MarkLayer").doomed, [CELLS[-1]])
	var sight = Rect2(Vector2.ZERO, _board().size)
	for cell in [CELLS[0], CELLS[-1]]:
		expect(sight.has_point(_board().point_of(cell)), "%s is in sight" % cell)
	expect("asked_by" not in NetMatch.view.boards[0].towers[CELLS[-1]], "nothing is asked yet")
	await _press("Tap again: Merge")
	await _see("(asked)")
	NetMatch.slot = 1
	await _press("Grant")
	await wait_until(func(): return not _shown("Button", "Grant"), "the answer")
	await _press("Say")
	await _press("Help!")
	await _see("Player 2: Help!")
	NetMatch.abort()
	await _press("Leave")


func test_a_finger_scrolls_over_buttons_and_a_field_rises_above_the_keyboard():
	for number in Shelf.MAX_REPLAYS:
		Shelf.add(FileAccess.get_file_as_bytes(STORED_REPLAY), "number %02d" % number)
	await _start()
	await _turn(ON_ITS_SIDE)
	expect_eq(get_viewport().gui_get_focus_owner(), null, "no keyboard is raised unasked")
	var field = game.screen.code
	var resting = field.global_position.y
	await _press_control(field)
	await wait_until(func(): return field.global_position.y < 50.0, "the field to rise")
	await _click(Vector2(5.0, 380.0))
	await wait_until(func(): return field.global_position.y == resting, "the field to return")
	await _press(" number 14")
	await _see("Replay")
	await _press("Pause")
	await _press_control(_one("HSlider"))
	var share = _one("HSlider").ratio
	expect(absf(share - 0.5) < 0.05, "a tap seeks, to %s" % share)
	await _press("Close")
	await _see("Create a game")
