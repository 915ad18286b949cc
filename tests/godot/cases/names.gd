extends "res://support/case.gd"
## Whatever a pilot's name holds, it stays text.

const AWKWARD = ["a\u000bb\u0001\u001b[2J", "line\nbreak\ttab", '"},\\"%s{0}', "[b]\u202e<i>🪂"]


func test_awkward_names_reach_everyone_unchanged():
	var server = new_server()
	var listener = adopt(Discovery.new())
	listener.start_listening()
	listener.start_announcing(server.zones_info)
	for pilot in AWKWARD:
		var host = await online_client(address_of(server), pilot)
		var code = await create_zone(host)
		for guest in [
			await online_client(address_of(server)), await old_client(address_of(server))
		]:
			expect_eq((await join_zone(guest, code)).peers[0].name, pilot)
			host.send("pilotState", {"name": pilot})
			expect_eq((await take(guest, "pilotState")).data.name, pilot)
		listener.announce_now()
		var is_theirs = func(zone): return zone.host_name == pilot
		await wait_until(func(): return listener.zones.any(is_theirs), "the name on the LAN")
		expect(server.zones_info().any(is_theirs), "zones_info has the name")


## A Godot String can't hold NUL, so it reads as the replacement character.
func test_a_nul_cuts_nothing_off():
	var server = new_server()
	var listener = adopt(Discovery.new())
	listener.start_listening()
	var host = await open_socket(address_of(server))
	host.reading = false
	host.peer.send_text('{"hello":{"gameVersion":"%s","name":"a\\u0000b"}}' % VERSION)
	host.say("createZone")
	await wait_until(func(): return server.zones_info().size() == 1, "the zone")
	expect_eq(server.zones_info()[0].host_name, "a\ufffdb")

	var guest = await online_client(address_of(server))
	expect_eq((await join_zone(guest, server.zones_info()[0].code)).peers[0].name, "a\ufffdb")
	host.peer.send_text('{"pilotState":{"name":"\\u0000z","k\\u0000ey":["\\u0000"]}}')
	var state = (await take(guest, "pilotState")).data
	expect_eq([state.name, state.get("k\ufffdey")], ["\ufffdz", ["\ufffd"]])

	var socket = PacketPeerUDP.new()
	socket.set_dest_address("127.0.0.1", 8081)
	socket.put_packet('{"code":"4721","port":1,"hostName":"a\\u0000b"}'.to_utf8_buffer())
	await wait_until(func(): return listener.zones.size() == 1, "the zone on the LAN")
	expect_eq(listener.zones[0].host_name, "a\ufffdb")
