extends "player.gd"
## The first screen, by keyboard alone.

const ADDRESS_FIELD = "Empty: play on this network"
const CODE_FIELD = "0000"


func test_the_name_address_and_language_are_remembered():
	await start_game()
	await shoot("network")
	await tab_to("Pilot")
	await type("Константин Эдуардович Ц.")
	await press(KEY_ENTER)
	expect_eq(focused(), tr("Create"))
	await tab_to(ADDRESS_FIELD)
	await type("hill.test:9000")
	var was_english = TranslationServer.get_locale() == "en"
	await choose("Русский" if was_english else "English")
	TranslationServer.set_locale("de")
	await start_game()
	var fields = game.find_children("*", "LineEdit", true, false)
	expect_eq([fields[0].text, fields[1].text], ["Константин Эдуардови", "hill.test:9000"])
	await see("Летаем вместе" if was_english else "Fly together")


func test_a_damaged_settings_file_costs_only_what_is_damaged():
	var file = FileAccess.open(Settings.PATH, FileAccess.WRITE)
	file.store_string(
		'[player]\npilot_name="Ann"\naddress=[1]\nbots=900\nlanguage="xx"\nis_muted=[1]\n'
	)
	file.close()
	await start_game()
	await see("Fly together")
	await choose("Create")
	await wait_until(func(): return NetZone.has_clock, "a zone")
	expect_eq([NetZone.peers[NetZone.my_id].name, NetZone.zone.botsCount], ["Ann", 10])


func test_each_mistake_gets_its_sentence():
	await start_game()
	var mistakes = [
		["", "47", "BAD_CODE"],
		["", "47 21", "ZONE_NOT_FOUND"],
		["", "dpinv10z13rj84g", "BAD_INVITATION"],
		["hill:port", "4721", "BAD_ADDRESS"],
		[REFUSING, "4721", "CONNECT_FAILED"],
	]
	for mistake in mistakes:
		await _join(mistake[0], mistake[1])
		await see(Errors.sentence(mistake[2]))
		await shoot("error-" + mistake[2])


func test_escape_gives_up_connecting():
	await start_game()
	await _join(REFUSING, "4721")
	await see(tr("Connecting… Esc cancels."))
	await press(KEY_ESCAPE)
	expect_eq(NetClient.state, NetClient.State.IDLE)
	expect(tr("Connecting… Esc cancels.") not in texts(), "it still says so")


func test_one_enter_joins_a_nearby_zone_and_tows_to_its_flying_leader():
	var stranger = adopt(Discovery.new())
	stranger.broadcast_address = LAN
	stranger.start_announcing(
		func(): return [{"code": "1111", "host_name": "Old", "port": 9, "game_version": "0.0.1"}]
	)
	await start_game()
	await see(tr("Nearby: zone %s — %s") % ["1111", "Old"] + " (%s)" % tr("another version"))
	var friend = new_friend()
	friend.body = Pilot.new_body(ALOFT, "FLY")
	friend.zone.create(Air.new_zone(0), "Коля")
	await wait_for_event(friend, "zone_entered()")
	await see(tr("Nearby: zone %s — %s") % [friend.zone.code, "Коля"])
	await shoot("nearby")
	await press(KEY_ENTER)
	await see(tr("Catching up: %s. Esc lets go.") % "Коля")
	await wait_s(4.0)
	await shoot("tow")
	await wait_until(func(): return phase() == "FLY", "the end of the tow")
	var leader = NetPilots.sample(friend.zone.my_id)
	expect_near(flight().player.glider.position.distance_to(leader.pos), 60.0, 10.0, "the gap")

	friend.zone.leave_zone()
	await see(tr("You are the host now."))
	await shoot("new-host")


func test_a_pasted_invitation_leads_into_a_zone_for_the_invited_and_is_passed_on():
	await start_game()
	var friend = new_friend()
	friend.zone.invited_only = true
	friend.zone.create(Air.new_zone(0), "Коля")
	await wait_for_event(friend, "zone_entered()")
	await _join(HERE, friend.zone.code)
	await see(Errors.sentence("NOT_INVITED"))
	await _join(REFUSING, "Come fly: <%s>!" % friend.zone.invitation)
	await _open_the_menu()
	await see(tr("Only invited friends can join"))
	await choose("Copy invitation")
	await see(tr("Copied. Paste it into a chat."))
	await shoot("invited")
	if DisplayServer.has_feature(DisplayServer.FEATURE_CLIPBOARD):
		expect_eq(DisplayServer.clipboard_get(), friend.zone.invitation)
	friend.zone.leave_zone()
	await see(tr("Copy the new invitation"))


func test_a_nearby_zone_asks_for_its_password_and_enter_tries_again():
	await start_game()
	var friend = new_friend()
	friend.zone.password = "Thermal"
	friend.zone.create(Air.new_zone(0), "Коля")
	await wait_for_event(friend, "zone_entered()")
	await see(tr("Nearby: zone %s — %s") % [friend.zone.code, "Коля"] + " (%s)" % tr("password"))
	await press(KEY_ENTER)
	await see(Errors.sentence("PASSWORD_NEEDED"))
	await type("thermal")
	await press(KEY_ENTER)
	await see(Errors.sentence("WRONG_PASSWORD"))
	await shoot("password")
	await tab_to("None")
	await type("Thermal")
	await press(KEY_ENTER)
	await _open_the_menu()
	await see(tr("Tell your friends this code and the password"))
	await shoot("code-and-password")
	expect("hermal" not in FileAccess.get_file_as_string(Settings.PATH), "the password is saved")


func test_a_broken_link_is_a_quiet_notice():
	# This comes first, because a tap carries nothing while the world loads.
	await start_game()
	var server = new_server()
	var mine = new_tap(address_of(server))
	var theirs = new_tap(address_of(server))
	var friend = new_friend()
	friend.zone.host_migration = false
	NetZone.host_migration = false
	friend.zone.create(Air.new_zone(0), "Коля", address_of(theirs))
	await wait_for_event(friend, "zone_entered()")
	await _join(address_of(mine), friend.zone.code)
	await see(tr("Launch queue: %d ahead of you") % 1)
	await shoot("queue")

	theirs.accepts = false
	theirs.cut()
	await see(tr("%s lost the connection. Their place is kept.") % "Коля")
	await shoot("away")
	theirs.accepts = true
	await see(tr("%s is back.") % "Коля")

	mine.accepts = false
	mine.cut()
	await see(tr("Reconnecting… Keep flying."))
	await shoot("reconnecting")
	mine.accepts = true
	await wait_until(func(): return tr("Reconnecting… Keep flying.") not in texts(), "the return")
	expect(NetZone.in_zone, "the zone is lost")


func _open_the_menu():
	await see(tr("Launch queue: %d ahead of you") % 1)
	await press(KEY_ESCAPE)


func _join(address, code):
	await tab_to(ADDRESS_FIELD)
	await type(address)
	await tab_to(CODE_FIELD)
	await type(code)
	await press(KEY_ENTER)
