extends "res://support/zone_case.gd"
## Invitations, zones for the invited, and passwords.
# suite: standalone

const LAN = "127.255.255.255"


func restricted(address, invited_only, password = ""):
	var pilot = new_pilot()
	pilot.zone.broadcast_address = LAN
	pilot.zone.invited_only = invited_only
	pilot.zone.password = password
	return await creator(address, {}, pilot)


## The error of a new game's join, or "".
func error_of(code, address = "", password = ""):
	var zone = new_pilot().zone
	zone.password = password
	zone.join(code, "Guest", address)
	return (await zone.wait_for_entry()).error


func test_an_invitation_is_there_on_entering_and_works_as_a_chat_passes_it_on():
	var host = new_pilot()
	var seen = []
	host.zone.zone_entered.connect(func(_code): seen.append(host.zone.invitation))
	await creator(any_server(), {}, host)
	var word = seen[0]
	var broken = word.left(20) + "\u00ad\n> " + word.substr(20).to_upper()
	var guest = await joiner(
		"See you at (https://game.example/#%s)." % broken.uri_encode(), REFUSING
	)
	expect_eq([guest.zone.code, guest.zone.invitation], [host.zone.code, word])
	expect_eq(await error_of("", word), "", "in the field for an address")
	var online = new_pilot()
	online.client.connect_to_server(host.client.address, "Online")
	online.zone.join_zone(word)
	expect((await online.zone.wait_for_entry()).ok, "join_zone")
	guest.zone.leave_zone()
	expect_outside(guest.zone)


func test_a_link_leads_to_the_games_page_and_has_the_invitation_as_its_fragment():
	var zone = (await creator(any_server())).zone
	expect_eq([zone.invitation_link, zone.page_invitation], [zone.invitation, ""])
	var links = {
		"https://game.example/play?v=2": "https://game.example/play?v=2#",
		" http://localhost:8060/#top ": "http://localhost:8060/#",
		"game.example/gems/": "https://game.example/gems/#",
	}
	for page in links:
		ProjectSettings.set_setting("deltaplan_net/web_page", page)
		expect_eq(zone.invitation_link, links[page] + zone.invitation)
	expect_eq(await error_of(zone.invitation_link), "")
	ProjectSettings.set_setting("deltaplan_net/web_page", null)
	expect_eq([NetLibrary.can_host, NetLibrary.can_use_lan], [true, true])


func test_a_damaged_invitation_gets_its_error_and_none_repeats_it():
	NetClient.trail_enabled = true
	var host = await creator(any_server())
	var word = host.zone.invitation
	var pilot = new_pilot()
	var mistyped = word.left(30) + ("x" if word[30] != "x" else "y") + word.substr(31)
	expect(not pilot.zone.join(word.left(-3), "Ann"), "one that is cut off")
	expect(not pilot.zone.join(mistyped, "Ann"), "one that is mistyped")
	expect(not pilot.zone.create({}, "Ann", word), "one in place of an address")
	var bad = "zone_error(%s)" % Pilot.Zone.ERROR_BAD_INVITATION
	expect_eq(pilot.trace, [bad, bad, "zone_error(BAD_ADDRESS)"])
	expect_in("cut off", pilot.error_texts[0])
	await joiner(word, "")
	var shown = NetClient.get_trail() + " ".join(pilot.error_texts)
	expect(word.right(-24).left(16) not in shown, "the secret shows in " + shown)
	NetClient.trail_enabled = false


func test_only_an_invitation_enters_a_zone_for_the_invited_until_a_kick_ends_it():
	var address = any_server()
	var host = await restricted(address, true)
	var word = host.zone.invitation
	expect_eq(await error_of(host.zone.code, address), Pilot.Zone.ERROR_NOT_INVITED)
	var old = await old_client(address)
	old.say("joinZone", {"code": host.zone.code})
	await take(old, "error")
	var friend = await joiner(word, "")
	var pest = await joiner(word, "", "Pest")
	expect_eq([friend.zone.is_invited_only, friend.zone.needs_password], [true, false])
	host.zone.kick(pest.zone.my_id)
	var renewed = await friend.zone.invitation_changed
	expect_eq([await error_of(word), await error_of(renewed)], ["NOT_INVITED", ""])
	expect_eq(host.zone.invitation, renewed)


func test_a_password_is_asked_of_all_but_the_invited_and_the_public_list_says_so():
	var address = any_server()
	var host = await restricted(address, false, "Café “au” lait")
	host.zone.set_public(true)
	var errors = []
	for typed in ["", "cafe au lait", ' Cafe\u0301 "au"  lait ']:
		errors.append(await error_of(host.zone.code, address, typed))
	expect_eq(errors, [Pilot.Zone.ERROR_PASSWORD_NEEDED, Pilot.Zone.ERROR_WRONG_PASSWORD, ""])
	expect((await joiner(host.zone.invitation, "")).zone.needs_password, "needs_password")
	var zones = (await host.zone.list_zones(address)).zones
	var listed = zones.filter(func(zone): return zone.code == host.zone.code)
	expect_eq(listed.map(func(zone): return zone.needs_password), [true])


func test_the_lan_list_marks_a_password_and_lacks_a_zone_for_the_invited():
	var listener = adopt(Discovery.new())
	listener.start_listening()
	var hidden = await restricted("", true)
	var host = await restricted("", false, "secret")
	await wait_until(func(): return listener.zones.size() > 0, "an announcement")
	var heard_at = listener.zones[0].last_seen_s
	await wait_until(func(): return listener.zones[0].last_seen_s > heard_at + 1.5, "more rounds")
	expect_eq(listener.zones.map(func(zone): return zone.get("needs_password")), [true])
	expect_eq(hidden.zone.get_server().zones_info(), [])
	expect_eq(await error_of(host.zone.code, "", "secret"), "")

	# A game that announces its own server passes the mark on.
	var announcer = adopt(Discovery.new())
	announcer.broadcast_address = LAN
	announcer.start_announcing(host.zone.get_server().zones_info)
	await wait_until(func(): return listener.zones.size() == 2, "the second announcer")
	expect_eq(listener.zones[1].get("needs_password"), true)


func test_after_a_takeover_the_rule_holds_and_the_new_invitation_works():
	var host = await restricted("", true)
	var heir = await joiner(host.zone.invitation, "")
	await joiner(heir.zone.invitation, "", "Third")
	host.zone.leave_zone()
	var word = await heir.zone.invitation_changed
	expect(heir.zone.is_hosting() and heir.zone.is_invited_only, "the heir hosts the same zone")
	var address = address_of(heir.zone.get_server())
	expect_eq([await error_of(heir.zone.code, address), await error_of(word)], ["NOT_INVITED", ""])


func test_a_server_that_cannot_keep_others_out_is_asked_for_no_zone():
	var server = adopt(ScriptedServer.new())
	var pilot = new_pilot()
	pilot.zone.password = "secret"
	pilot.zone.create({}, "Ann", address_of(server))
	expect_eq((await pilot.zone.wait_for_entry()).error, "UNSUPPORTED_REQUEST")
	await wait_until(func(): return server.sockets[0].is_closed(), "the end of the connection")
	expect_eq(letters_of(server.sockets[0], "createZone"), [])


func test_a_multiplayer_peer_joins_by_an_invitation():
	var peers = [NetMultiplayerPeer.new(), NetMultiplayerPeer.new()]
	for peer in peers:
		peer.zone = new_pilot().zone
		var api = SceneMultiplayer.new()
		get_tree().set_multiplayer(api, peer.zone.get_path())
	peers[0].zone.invited_only = true
	expect_eq(peers[0].create_server(), OK)
	peers[0].zone.multiplayer.multiplayer_peer = peers[0]
	await peers[0].zone.wait_for_entry()
	expect_eq(peers[1].create_client("join " + peers[0].zone.invitation), OK)
	peers[1].zone.multiplayer.multiplayer_peer = peers[1]
	await wait_until(func(): return 1 in peers[1].zone.multiplayer.get_peers(), "peer 1")
	expect_eq(peers[1].zone.code, peers[0].zone.code)
	for peer in peers:
		get_tree().set_multiplayer(null, peer.zone.get_path())


func test_a_scene_does_not_store_a_password():
	var zone = adopt(Pilot.Zone.new())
	zone.password = "secret"
	var scene = PackedScene.new()
	scene.pack(zone)
	expect_eq(adopt(scene.instantiate()).password, "")
