extends "res://support/match_case.gd"
## The whole game, by clicks and keys. A friend is another set of nodes in this process.

const LAN = "127.255.255.255"
const CELLS = [
	Vector2i(17, 17), Vector2i(19, 17), Vector2i(17, 19), Vector2i(19, 19), Vector2i(2, 2)
]
## Never write it anew: it stands for the replays that players have kept under this version.
const STORED_REPLAY = "res://tests/version-1.replay"

var game


func _ready():
	Engine.max_fps = 30
	get_window().size = Vector2i(1280, 720)
	NetZone.leave_zone()
	NetZone.broadcast_address = LAN
	# These are the settings of format 1.
	var settings = '[file]\nformat=1\n[player]\nname="Ann"\nserver=""\n'
	FileAccess.open(MenuScreen.SETTINGS, FileAccess.WRITE).store_string(settings)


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


func test_a_host_with_no_way_to_the_internet_is_told_so():
	await _start()
	await _press("Create a game")
	await _press("Open to the internet")
	await _see("Friends on this network can still join.")
	await _press("Open to the internet")
	await wait_until(func(): return not _shown("Label", "can still join"), "the verdict to go")


func test_an_ally_asks_for_a_tower_and_its_owner_grants_it():
	await _start()
	var script = GDScript.new()
	script.source_code = preload("table.gd").RIGGED % "CoopRules"
	script.reload()
	NetMatch.add_rules(script)
	NetMatch.play_offline(CoopRules.NAME, {}, 2)
	await wait_until(func(): return NetMatch.phase == "running", "the start")
	var ruby = {"kind": "Ruby", "grade": 0}
	for slot in [1, 0]:
		NetMatch.slot = slot
		await NetMatch.command("rig", [["seats", slot, "hand"], [ruby]])
		await NetMatch.command("place", [CELLS[slot]])
		if slot == 1:
			await NetMatch.command("keep", [CELLS[slot]])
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


func _start():
	game = adopt(load("res://main.tscn").instantiate())
	await _see("Create a game")


func _seat():
	return NetMatch.view.seats[NetMatch.slot]


func _build():
	for number in CELLS.size():
		await _click_cell(CELLS[number])
		await _click_cell(CELLS[number])
		await wait_until(func(): return _seat().five.size() > number, "the gem")
	await _key(KEY_1)
	await _press("Keep ")
	await wait_until(func(): return _seat().is_resolved, "the tower")


func _shown(type, text):
	var fits = func(control): return control.is_visible_in_tree() and text in control.text
	return game.find_children("*", type, true, false).filter(fits)


func _see(text):
	await wait_until(func(): return _shown("Label", text) or _shown("Button", text), text)


## Clicks the topmost button that has this text, once it has lain still for a frame.
func _press(text):
	var last = [Rect2()]
	var is_still = func():
		var buttons = _shown("Button", text)
		var before = last[0]
		last[0] = buttons[-1].get_global_rect() if buttons and not buttons[-1].disabled else Rect2()
		return last[0].has_area() and last[0] == before
	await get_tree().process_frame
	if await wait_until(is_still, "the button " + text):
		await _click(last[0].get_center())


func _click_cell(cell):
	await _click(
		game.find_children("*", "BoardView", true, false)[0].global_position + Layer.spot(cell)
	)


func _click(point):
	var motion = InputEventMouseMotion.new()
	motion.position = point
	get_viewport().push_input(motion, true)
	var event = InputEventMouseButton.new()
	event.button_index = MOUSE_BUTTON_LEFT
	event.position = point
	await _tap(event)


func _key(key):
	var event = InputEventKey.new()
	event.keycode = key
	await _tap(event)


func _tap(event):
	for is_pressed in [true, false]:
		event.pressed = is_pressed
		get_viewport().push_input(event.duplicate(), true)
	await get_tree().process_frame
	await get_tree().process_frame
