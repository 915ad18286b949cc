extends "screen_case.gd"
## The whole game, by clicks and keys. A friend is another set of nodes in this process.


func test_alone_a_first_click_selects_a_second_builds_and_a_price_comes_first():
	await _start()
	await _press("Play alone, offline")
	await _see("Wave 1 of 25")
	await _click_cell(Vector2i(10, 18))
	await _see("The route would be 114 cells (+2).")
	await wait_s(0.3)
	expect_eq(_seat().five, {}, "after one click")
	await _build()
	await _click_cell(CELLS[1])
	await _see("Remove · 10 gold")
	await _click_cell(CELLS[1])
	await _press("Move · 15 gold")
	await _click_cell(Vector2i(10, 18))
	await _see("Move the stone here · 15 gold")
	expect_eq(NetMatch.view.boards[0].gold, 30)
	await _click_cell(Vector2i(10, 18))
	await wait_until(func(): return NetMatch.view.boards[0].gold == 15, "the payment")
	await _click_cell(CELLS[0])
	await _see("Made by ")
	await _press("Recipes")
	await _see("Pink Diamond · 200 gold")
	await _key(KEY_ESCAPE)
	await _key(KEY_R)
	await _see("Ready 1/1 · wave in")
	await _key(KEY_ESCAPE)
	await _see("Paused")
	var paused_at = NetMatch.view.tick
	await wait_s(0.3)
	expect_eq(NetMatch.view.tick, paused_at)
	await _press("End the match")
	await _see("No result")
	await _press("Leave")
	await _see(" Co-op")


func test_allies_meet_on_the_lan_mark_cells_talk_and_count_who_is_ready():
	await _start()
	var friend = new_pilot()
	friend.zone.broadcast_address = LAN
	var ally = new_match(friend)
	friend.zone.create({}, "[b]Коля")
	await friend.zone.wait_for_entry()
	ally.open(CoopRules.NAME, {"waves": 10})
	await _press("%s · [b]Коля" % friend.zone.code)
	await _see("Ann (you)")
	await _press("Just watch")
	await _see("watching")
	ally.open(CoopRules.NAME, {"waves": 25})
	await wait_until(func(): return NetMatch.options.waves == 25, "the next lobby")
	await wait_until(func(): return ally.players.size() == 1, "the watcher's word")
	await _see("watching")
	await _press("Take part")
	await _see("Just watch")
	ally.set_ready(true)
	await _see("it starts anyway")
	await _press("Ready")
	await wait_for_phase([ally], "running")
	await _see("Enemy health ×2, for 2 players at the start")
	var heard = []
	ally.notified.connect(func(notice, data): heard.append([notice, data]))
	await _click_cell(Vector2i(3, 30))
	await _key(KEY_H)
	await _press("Help!")
	await wait_until(func(): return heard.size() == 2, "the marker and the message")
	expect_eq(heard[0], ["highlighted", {"slot": 1, "cell": Vector2i(3, 30)}])
	ally.command("say", [0])
	await _see("[b]Коля: Hello!")
	await _build()
	await _press("Ready 0/2")
	await _see("Ready 1/2")
	friend.zone.leave_zone()
	await _see("gone · automatic")
	await _see("Ready 1/1 · wave in")
	await wait_until(func(): return NetMatch.view.boards[0].enemies.size() > 1, "the wave")
	var layer = game.find_children("*", "BattleLayer", true, false)[0]
	var is_between_views = func():
		var shown = layer._distances.get(0, 0.0)
		return shown > 0.0 and fmod(shown, NetMatch.view.wave.speed) > 1.0
	await wait_until(is_between_views, "an enemy between two ticks")


func test_the_lobbys_options_reach_the_match_and_allies_pause_it_together():
	await _start()
	await _press("Create a game")
	await _see("Not ranked.")
	var choices = {"Hard": "difficulty", "Steep": "profile", "Equal shares": "equal_shares"}
	for text in choices:
		await _press(text)
		await wait_until(func(): return choices[text] in NetMatch.options, text)
	await _press("Endless")
	await wait_until(func(): return NetMatch.options.waves == Waves.LAST, "endless play")
	var ally = new_match(await joiner(NetZone.code, address_of(NetZone.get_server()), "Bob"))
	await wait_for_phase([ally], "lobby")
	ally.set_ready(true)
	await _press("Ready")
	await wait_for_phase([ally], "running")
	await _see("Enemy health ×4.36 and speed ×1.01, for 2 players")
	await _see("Your share: 15")
	ally.command("pause", [true])
	await _see("Bob asks for a pause")
	await _press("Play on")
	await _see("Ann wants to play on.")
	await _press("Menu")
	await _press("Sound")
	expect(not Speaker.is_on(), "the sound is still on")
	await _press("Ask for a pause")
	await _see("Waiting for all to agree")
	ally.command("pause", [true])
	await _press("Resume")
	await _see("Play in ")
	await _key(KEY_M)
	expect(Speaker.is_on(), "the sound is still off")


func test_a_copied_invitation_lets_a_friend_in_and_a_pasted_one_passes_a_password():
	await _start()
	await _press("Invited only")
	await _press("Create a game")
	await _see("Only invited friends can join")
	await _press("Copy invitation")
	await _see("Copied.")
	# A headless Godot has no clipboard.
	var has_clipboard = DisplayServer.has_feature(DisplayServer.FEATURE_CLIPBOARD)
	var copied = DisplayServer.clipboard_get() if has_clipboard else NetZone.invitation
	var friend = await joiner(copied, "", "Коля")
	await _see("Коля")
	friend.zone.leave_zone()
	await _press("Leave")
	friend.zone.broadcast_address = LAN
	friend.zone.password = "Opal"
	await creator("", {}, friend)
	await _press("%s · Pilot 1 · password" % friend.zone.code)
	await _see("This game has a password.")
	game.screen.code.insert_text_at_caret("Join us: `%s`." % friend.zone.invitation)
	await _press("Join")
	await _see("Tell your friends this code and the password")


func test_a_link_that_is_pasted_into_the_page_joins_at_once_from_anywhere():
	DirAccess.remove_absolute(Settings.PATH)
	await _start()
	await _press("Play alone, offline")
	await _press("Menu")
	var hosts = [await creator("", {}), await creator("", {})]
	var names = []
	for host in hosts:
		NetZone.page_invitation_changed.emit(host.zone.invitation)
		await wait_until(func(): return NetZone.code == host.zone.code, "the link's zone")
		await _see("Waiting for the leader's lobby")
		names.append(NetZone.peers[NetZone.my_id].name)
		var leader = new_match(host)
		leader.open(CoopRules.NAME, {"waves": 10})
		await _see("Just watch")
		leader.set_ready(true)
		await _press("Ready")
		await _see("Wave 1 of 10")
	expect(names[0].get_slice(" ", 0) in Catalog.DRAWN, "a made-up name: " + names[0])
	expect_eq(names[1], names[0], "the name is remembered")
	expect(not get_tree().paused, "the offline match's pause has ended")
	await wait_until(func(): return hosts[0].zone.peers.size() == 1, "the first zone to be left")
	NetZone.page_invitation_changed.emit(NetZone.invitation.left(30))
	await _see("Create a game")
	await _see("invitation is")


func test_the_wheel_zooms_about_the_mouse_and_the_arrows_keep_their_cell_in_sight():
	await _start()
	await _press("Play alone, offline")
	await _see("Wave 1 of 25")
	await _frames(3)
	var wheel = InputEventMouseButton.new()
	wheel.button_index = MOUSE_BUTTON_WHEEL_UP
	var point = _board().point_of(Vector2i(8, 18))
	wheel.position = _board().global_position + point
	for _step in 7:
		await _tap(wheel)
	expect(_board().cell_width() > 60.0, "a close view")
	expect_eq(_board().cell_at(point), Vector2i(8, 18))
	await _key(KEY_RIGHT)
	expect(Rect2(Vector2.ZERO, _board().size).has_point(_board().point_of(Maze.CENTRE)), "in sight")
	await _press("All")
	expect(not _board().is_zoomed(), "the whole board")


func test_the_default_font_has_every_letter_since_a_browser_has_no_other():
	for folder in ["game", "rules", "sound", "ui", "view"]:
		for file in DirAccess.get_files_at("res://" + folder):
			var source = FileAccess.get_file_as_string("res://%s/%s" % [folder, file])
			for at in source.length():
				var letter = source.unicode_at(at)
				if letter > 127 and not ThemeDB.fallback_font.has_char(letter):
					fail("%s has %s" % [file, source[at]])


func test_a_host_with_no_way_to_the_internet_is_told_so():
	await _start()
	await _press("Create a game")
	await _press("Open to the internet")
	await _see("Friends on this network can still join.")
	await _press("Open to the internet")
	await wait_until(func(): return not _shown("Label", "can still join"), "the verdict to go")


func test_an_ally_asks_for_a_tower_and_its_owner_grants_it():
	await _start()
	await _play_with_two_rubies()
	await _key(KEY_1)
	await _press("Merge into Flawed Ruby: ask Player 2 for their Ruby")
	await _see("(asked)")
	NetMatch.slot = 1
	await _see("Player 1 asks to use up your Chipped Ruby.")
	await _press("Grant")
	await wait_until(func(): return not _shown("Button", "Grant"), "the answer")
	NetMatch.slot = 0
	await _press("Merge into Flawed Ruby, using up 1 tower")
	await _see("from Chipped Ruby, Chipped Ruby (Player 2's). Owner: Player 1.")
	NetMatch.abort()
	await _press("Leave")


func test_a_latecomer_watches_and_is_told_once_why_the_zone_has_gone():
	await _start()
	var host = await creator("", {})
	var player = new_match(host)
	player.open(CoopRules.NAME)
	player.set_ready(true)
	await wait_for_phase([player], "running")
	NetZone.join(host.zone.code, "Ann", address_of(host.zone.get_server()))
	await _see("You are watching.")
	await _click_cell(Vector2i(5, 5))
	await _key(KEY_1)
	await _see("Free ground")
	host.zone.kick(NetZone.my_id, "no audience")
	await _see("No audience.")
	await _press("Play alone, offline")
	await _press("Menu")
	await _press("End the match")
	await _press("Leave")
	await _see("Create a game")
	expect_eq(_shown("Label", "No audience."), [])


func test_a_rival_wins_by_surrender_and_the_replay_can_be_watched():
	await _start()
	await _press("Create a game")
	await _press("Last Survivor")
	await _press("Casual: no limit")
	await _see("This mode needs a second player.")
	var rival = new_match(await joiner(NetZone.code, address_of(NetZone.get_server()), "Bob"))
	await wait_for_phase([rival], "lobby")
	rival.set_ready(true)
	await _press("Ready")
	await wait_for_phase([rival], "running")
	expect_eq(NetMatch.options.casual, true)
	await rival.command("place", [Vector2i(5, 5)])
	await _see("4 to place")
	await _click(
		game.find_children("*", "BoardView", true, false)[2].get_global_rect().get_center()
	)
	await _see("A rival's board, as it was.")
	await _click_cell(Vector2i(5, 5))
	await _see("Free ground")
	await _press("Menu")
	await _press("Surrender, for good")
	await _see("Bob wins")
	await _press("Watch the replay")
	await _see("out in wave 1")
	await _press("Close")
	await _press("Play again")
	await _see("Tell your friends this code")


func test_a_kept_replay_still_plays_and_a_damaged_one_says_why_not():
	var file = FileAccess.get_file_as_bytes(STORED_REPLAY)
	var check = NetMatch.check_replay(file)
	expect(check.ok, "the rules play differently, so change their VERSION: " + check.text)
	Shelf.add(file, "whole")
	Shelf.add(file.slice(0, 900), "damaged")
	await _start()
	await _press(" damaged")
	await _see("That replay can't be shown: the replay is damaged")
	await _press(" whole")
	await _press("Pause")
	for _skip in 3:
		await _press("+10 s")
	await _see("Wave 2 of 2")
	await _key(KEY_ESCAPE)
	await _see("Create a game")
