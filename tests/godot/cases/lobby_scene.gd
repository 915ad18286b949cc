extends "res://support/lobby_case.gd"
## NetLobby by touch, keys and a gamepad, in both languages and on small displays.

const Words = preload("res://addons/deltaplan_net/lobby/words.gd")


func test_a_host_plays_at_will_and_gets_back_to_the_roster_by_keys():
	await show_lobby({"player_name": "Ann", "zone_parameters": {"seed": 7}})
	await key(KEY_ENTER)
	await see("Tell your friends this code")
	expect(with_text(NetZone.code) and with_text("Ann") and NetZone.zone.seed == 7, "the zone")
	await key(KEY_ENTER)
	expect_eq([trace, lobby.is_open, focused()], [["started"], false, null])
	expect_eq(shown().map(func(it): return it.text), ["Zone " + NetZone.code])
	await key(KEY_ESCAPE)
	expect(lobby.is_open and lobby.is_playing, "the lobby is over the game")
	await key(KEY_LEFT)
	await key(KEY_ENTER)
	await see("Host a game")
	expect_eq([trace, NetZone.in_zone], [["started", "stopped"], false])


func test_a_gamepad_types_a_code_and_plays():
	var address = any_server()
	var host = await creator(address)
	await show_lobby({"server_address": address})
	await pad(JOY_BUTTON_DPAD_DOWN)
	for button_name in Array(host.zone.code.split()) + ["Join"]:
		await _steer_to(control(button_name))
		await pad(JOY_BUTTON_A)
	await see("Pilot 1")
	await pad(JOY_BUTTON_A)
	expect_eq(trace, ["started"])
	await pad(JOY_BUTTON_START)
	expect(lobby.is_open, "Start opens it")
	await pad(JOY_BUTTON_B)
	expect(not lobby.is_open, "B closes it")


func test_a_zone_nearby_asks_for_its_password_and_lets_the_player_in():
	var host = new_pilot()
	host.zone.broadcast_address = LAN
	host.zone.password = "W"
	await creator("", {}, host)
	await show_lobby()
	await see("(nearby, password) · Pilot 1")
	await tap(host.zone.code)
	await see("The game has a password")
	await frames(2)
	await key(KEY_W)
	await key(KEY_ENTER)
	await see("and the password")
	expect(not LanDiscovery.is_listening() and not with_text("The game has a password"), "inside")


func test_the_leader_locks_kicks_and_starts_when_the_others_are_ready():
	var address = any_server()
	await show_lobby({"server_address": address, "waits_for_all": true})
	await tap("Host a game")
	await tap("Public")
	var bob = await friend(address)
	var pest = await friend(address, "[b]Ready[/b]")
	await tap("Lock")
	await see("The game is locked")
	await tap("Kick")
	expect_eq(NetZone.peers.size(), 3)
	await tap("Sure?")
	await wait_until(func(): return not pest.zone.in_zone, "the kick")
	bob.zone.set_my_property("is_ready", "yes")
	await tap("Start")
	expect(bob.zone.is_locked and bob.zone.is_public and trace.is_empty(), "it waits for Bob")
	bob.zone.set_my_property("is_ready", true)
	await wait_until(func(): return not control("Start").disabled, "Bob's word")
	await tap("Start")
	await wait_until(func(): return trace == ["started"], "the start")
	NetZone.set_property("is_started", false)
	await see("Ready")
	expect_eq(trace, ["started", "stopped"])


func test_a_guest_finds_a_public_zone_and_reads_why_they_were_kicked():
	var address = any_server()
	var host = await creator(address)
	host.zone.set_public(true, "Host a game")
	await show_lobby({"waits_for_all": true})
	await tap("List public games")
	await see("That needs a server")
	control("Server").text = address
	await tap("List public games")
	await tap(host.zone.code + " (1/16)")
	await tap("Ready")
	await see("you, ready")
	expect(not with_text("Kick") and not with_text("Lock"), "only the leader has those")
	host.zone.kick(NetZone.my_id, "Too fast")
	await see("The leader has removed you from the game.\nToo fast")


func test_a_match_begins_when_all_are_ready_and_is_played_again():
	var address = any_server()
	await show_lobby(
		{"server_address": address, "rules_name": "vault", "match_options": {"purse": 9}}
	)
	await tap("Host a game")
	await see("Ready")
	var other = new_match(await friend(address))
	for button in ["Ready", "Play again"]:
		await tap(button)
		other.set_ready(true)
		await wait_for_phase([NetMatch, other], "running")
		expect_eq([lobby.is_open, NetMatch.view.purse], [false, 9])
		NetMatch.command("end")
		await wait_for_phase([NetMatch, other], "finished")
		await tap("Zone ")
	expect_eq(trace, ["started", "stopped", "started"])


func test_a_wait_can_be_cancelled_and_a_broken_link_shows_during_play():
	var silent = TCPServer.new()
	silent.listen(0, "127.0.0.1")
	await show_lobby()
	await join("127.0.0.1:%d" % silent.get_local_port(), "1234")
	await see("Connecting")
	await key(KEY_ESCAPE)
	await see("Host a game")
	expect(not control("Error").visible, "cancelling is no error")
	var link = new_tap(any_server())
	var host = new_pilot()
	# Games that could host would find a way around the tap.
	host.zone.host_migration = false
	NetZone.host_migration = false
	await join(address_of(link), (await creator(link.server_address, {}, host)).zone.code)
	await tap("Play")
	link.is_down = true
	link.cut()
	await see("Reconnecting")
	link.is_down = false
	await wait_until(func(): return not with_text("Reconnecting"), "the link")


func test_it_remembers_the_name_and_the_server_from_format_1_on():
	DirAccess.make_dir_recursive_absolute(MEMORY.get_base_dir())
	DirAccess.copy_absolute("res://support/lobby-1.cfg", MEMORY)
	await show_lobby()
	expect_eq([control("Name").text, control("Server").text], ["Анна", "relay.example.org"])
	await join("", "x")
	await see("A code is four digits")
	lobby.free()
	await show_lobby()
	expect_eq([control("Name").text, control("Server").text], ["Анна", ""])
	lobby.free()
	await show_lobby({"server_address": "127.0.0.1:9"})
	await join("127.0.0.1:9", "x")
	await see("A code is four digits")
	lobby.free()
	await show_lobby()
	expect_eq(control("Server").text, "", "after an address that the game gave")


func test_each_page_fits_each_display_and_speaks_russian():
	var address = any_server()
	await show_lobby({"title": "Игра", "rules_name": "vault", "offers_queue": true})
	TranslationServer.set_locale("ru")
	for sentence in Words.ERRORS.values() + Array(lobby.Entering.WAITS.values()):
		expect(Words.say(sentence) != sentence, "no Russian for " + sentence)
	control("Name").text = "Ш".repeat(20)
	await join(address, "9999")
	await see("Игры с таким кодом нет")
	await _check_displays()
	await tap("Создать игру")
	await see("Готов")
	for _count in 15:
		await friend(address, "Ж".repeat(20))
	await _check_displays()


func test_a_theme_goes_over_the_lobbys_own():
	var theme = Theme.new()
	theme.set_color("font_color", "NetLobbyError", Color.GREEN)
	theme.set_font_size("font_size", "Button", 21)
	await show_lobby({"theme": theme})
	expect_eq(control("Error").get_theme_color("font_color"), Color.GREEN)
	expect_eq(control("Join").get_theme_font_size("font_size"), 21)


func _steer_to(target):
	for _step in 20:
		if focused() == target:
			return
		var from = focused().get_global_rect()
		var way = target.get_global_rect().get_center() - from.get_center()
		if absf(way.y) > 20:
			await pad(JOY_BUTTON_DPAD_DOWN if way.y > 0 else JOY_BUTTON_DPAD_UP)
		else:
			await pad(JOY_BUTTON_DPAD_RIGHT if way.x > 0 else JOY_BUTTON_DPAD_LEFT)
	fail("the focus stays at %s, and never reaches %s" % [focused(), target])


func _check_displays():
	var latin = RegEx.create_from_string("[a-z]{3}")
	for size in [Vector2i(360, 640), Vector2i(640, 360), Vector2i(1152, 648)]:
		get_window().size = size
		await wait_s(0.4)
		var card = lobby.find_children("", "PanelContainer", true, false)[0]
		expect(Rect2(Vector2.ZERO, size).encloses(card.get_global_rect()), "the card at %s" % size)
		for it in shown():
			var text = it.placeholder_text if it is LineEdit else it.text
			expect(not latin.search(text), "English is left: " + text)
			expect(it is Label or minf(it.size.x, it.size.y) >= 44, "%s is too small" % text)
