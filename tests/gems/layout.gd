extends "phone_case.gd"
## Each screen at its fullest, on each of `DISPLAYS`: all can be reached, read and hit.
# suite: site=127.0.0.1:8090

const LONG_NAME = "Wolfgang Wümmelmann"
const LEAST_FONT_SIZE = 13


func test_the_menu_and_the_replay_viewer():
	Shelf.add(FileAccess.get_file_as_bytes(STORED_REPLAY), "Last Survivor")
	await _start()
	await _check("menu")
	game.screen.show_problem(Words.ZONE_ERRORS.NOT_INVITED)
	await _check("menu-problem")
	await _press(" Last Survivor")
	await _press("Pause")
	await _press("+10 s")
	await _check("replay")


func test_a_full_lobby_and_a_match_of_last_survivor():
	await _start()
	await _press("Create a game")
	await _see("Tell your friends")
	var rivals = []
	for number in 3:
		var address = address_of(NetZone.get_server())
		rivals.append(new_match(await joiner(NetZone.code, address, LONG_NAME + str(number))))
	await wait_for_phase(rivals, "lobby")
	await _check("lobby")
	await _press("Last Survivor")
	await _press("Casual: no limit")
	for rival in rivals:
		await wait_until(func(): return rival.options.get("casual", false), "the new lobby")
		rival.set_ready(true)
	await _see("it starts anyway")
	await _check("lobby-survivor")
	await _press("Ready")
	await wait_for_phase(rivals, "running")
	await _see("5 to place")
	await _click_cell(Vector2i(10, 18))
	await _check("survivor")
	await _press_control(_one("PlayersPanel").get_child(2))
	await _see("Tap your card to build.")
	await _press("Menu")
	await _check("pause")
	await _press("Surrender, for good")
	for rival in rivals.slice(1):
		await rival.command("surrender")
	await _see(LONG_NAME + "0 wins")
	await _check("result")


func test_co_op_with_its_notices_and_dialogs():
	await _start()
	await _play_with_two_rubies()
	await _turn(UPRIGHT)
	await _click_cell(CELLS[0])
	await _press("Merge into")
	await _check("coop")
	await _press("Tap again: Merge")
	await _see("(asked)")
	NetMatch.slot = 1
	await _see("asks to use up")
	await NetMatch.command("ready", [true])
	await _check("notices", func(): _one("Notices").post(Words.REFUSALS.BLOCKS_ROUTE))
	for title in ["Recipes", "Say"]:
		await _press(title)
		await _check(title.to_lower())
		await _press("Close")
	NetMatch.abort()
	await _press("Leave")


func test_a_public_ranked_lobby_is_found_from_the_menu_and_an_absence_is_counted_down():
	var host = new_pilot()
	var leader = new_match(host)
	leader.set_player(options.site, LONG_NAME)
	await creator(options.site, {}, host)
	host.zone.set_public(true, "W".repeat(64))
	leader.open(CoopRules.NAME, {"profile": "steep", "waves": Waves.LAST}, true, true)
	await wait_for_phase([leader], "lobby")
	await _start()
	await _press("Public games")
	await _see("Type its address")
	game.screen.server.text = options.site
	await _press("Public games")
	await _see("WWW · 1 player")
	await _check("public")
	await _press("WWW · 1 player")
	await _see("Ranked, on the leaderboard: endless, steep.")
	host.zone.leave_zone()
	await wait_until(NetZone.is_leader, "the lead")
	LobbyScreen.open(CoopRules.NAME, {"waves": 10, "equal_shares": true}, false)
	await _wait_for_titles(["Co-op, 10 waves"])
	var friend = await joiner(NetZone.code, options.site, LONG_NAME)
	await _see("Kick")
	await _check("lobby-public")
	await _press("Kick")
	await wait_until(func(): return not friend.zone.in_zone, "the kick")
	await _press("List publicly")
	await _wait_for_titles([])

	var tap = new_tap(options.site)
	var ally = new_match(await joiner(NetZone.code, address_of(tap), LONG_NAME))
	await wait_for_phase([ally], "lobby")
	ally.set_ready(true)
	await _press("Ready")
	await wait_for_phase([ally], "running")
	await ally.command("pause", [true])
	await _see("asks for a pause")
	tap.is_down = true
	tap.cut()
	await _see("away 1:2")
	await _check("absence")


func test_the_enemies_left_and_the_contributions():
	await _start()
	await _play_with_two_rubies()
	await NetMatch.command("rig", [["boards", 0, "towers"], {}])
	await NetMatch.command("rig", [["wave", "speed"], 0])
	await NetMatch.command("rig", [["deadline"], 0])
	await _see("12 of 12 Crawlers left")
	await NetMatch.command("rig", [["tally", 1], {"damage": 1234567, "kills": 12, "spent": 240}])
	await NetMatch.command("rig", [["boards", 0, "spawned"], 12])
	await NetMatch.command("rig", [["boards", 0, "enemies"], {}])
	await _see("Contributions to wave 1")
	await _see("Player 2: 1234567 damage · 12 kills · 240 gold spent")
	await _check("contributions")
	NetMatch.abort()
	await _press("Leave")


func test_a_ranked_duel_from_the_search_to_the_ladder():
	await _start()
	await _press("Ranked")
	await _see("need a server")
	game.screen.server.text = options.site
	await _press("Ranked")
	await _see("0 players on it")
	await _press("Find an opponent")
	await _see("1 in the queue")
	await _check("search")

	DirAccess.remove_absolute("user://deltaplan_net/guest.json")
	var rival = new_match(new_pilot())
	rival.set_player(options.site, LONG_NAME)
	await rival.find_match(SurvivorRules.NAME, SurvivorRules.DUEL, true)
	await _see("5 to place")
	await wait_for_phase([rival], "running")
	await rival.command("surrender")
	await _see("1095 (+95)")
	await _check("ratings")
	await _press("Play again")
	await _see("Looking for an opponent")
	await _see("2 players on it")
	await _see("+95")
	await _check("ladder")
	await _press("Cancel")
	await _see("Find an opponent")
	await _press("Back")
	await _see("Create a game")


func _wait_for_titles(wanted):
	var deadline = clock() + PATIENCE_S
	var titles = null
	while titles != wanted and clock() < deadline:
		await wait_s(0.2)
		titles = (await NetZone.list_zones(options.site)).zones.map(func(zone): return zone.title)
	expect_eq(titles, wanted, "the public zones")


func _check(title, prepare = Callable()):
	for room in DISPLAYS:
		await _turn(room)
		if prepare:
			prepare.call()
			await _turn(room)
		await _inspect("%s-%dx%d" % [title, room.x, room.y])


func _inspect(place):
	var leaves = []
	for control in _controls():
		var rect = control.get_global_rect()
		var what = "%s: %s at %s" % [place, _name_of(control), rect]
		if control is BaseButton or control is LineEdit or control is Slider:
			expect(rect.size.x >= 44.0 and rect.size.y >= 44.0, what + " is too small to hit")
		elif control is Label:
			var size = control.get_theme_font_size("font_size")
			expect(size >= LEAST_FONT_SIZE, what + " is too small to read")
		elif control is ScrollContainer:
			expect(rect.size.y >= 64.0 or not control.get_v_scroll_bar().visible, what + " is low")
		elif control is PlayField:
			expect(rect.size.x >= 280.0 and rect.size.y >= 280.0, what + " is too small to play")
		expect(_reach_of(control).grow(1.0).encloses(rect), what + " is cut off")
		if control.get("text") or control is Slider:
			var seen = rect.intersection(_sight_of(control)).grow(-1.0)
			for other in leaves if seen.has_area() else []:
				expect(not seen.intersects(other), what + " lies on %s" % other)
			if seen.has_area():
				leaves.append(seen)


## The part of the plane that the player can bring into sight.
func _reach_of(control):
	var parent = control.get_parent()
	if parent is ScrollContainer:
		return parent.get_global_rect().grow_individual(0.0, 1e4, 0.0, 1e4)
	if parent is PlayField:
		return parent.get_global_rect()
	return _reach_of(parent) if parent is Control else game.get_global_rect()
