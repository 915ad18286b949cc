extends "res://support/case.gd"
## LanDiscovery's members, on a machine with only loopback.

const ZONE = {"code": "4721", "port": 8080}


func new_listener():
	var listener = adopt(Discovery.new())
	expect(listener.start_listening(), "listening")
	return listener


## Sends a datagram as the game's old script does.
func shout(text, from = "127.0.0.1"):
	var socket = PacketPeerUDP.new()
	socket.bind(0, from)
	socket.set_dest_address("127.0.0.1", 8081)
	socket.put_packet(text.to_utf8_buffer())


## Under Wine, all that is sent on loopback comes from 127.0.0.1.
func lacks_other_senders():
	var inbox = PacketPeerUDP.new()
	inbox.bind(8081)
	shout("?", "127.0.0.2")
	await wait_until(func(): return inbox.get_available_packet_count() > 0, "the datagram")
	inbox.get_packet()
	return skips(inbox.get_packet_ip() != "127.0.0.2", "this system doesn't send from 127.0.0.2")


func codes_of(listener):
	return listener.zones.map(func(zone): return zone.code)


func wait_for_codes(listener, codes):
	await wait_until(func(): return codes_of(listener) == codes, "the zones %s" % [codes])


func test_defaults_and_constants():
	expect_eq([LanDiscovery.PORT, LanDiscovery.port, LanDiscovery.MAX_ZONES], [8081, 8081, 64])
	expect_eq([LanDiscovery.broadcast_address, LanDiscovery.zones], ["255.255.255.255", []])
	expect_eq([LanDiscovery.is_listening(), LanDiscovery.is_announcing()], [false, false])
	expect_eq(LanDiscovery.game_version, VERSION)
	expect(not LanDiscovery.zones.is_typed(), "the list is untyped")


func test_each_entry_is_one_bare_datagram_at_once_and_every_second():
	var socket = PacketPeerUDP.new()
	socket.bind(9000, "127.0.0.1")
	var host = adopt(Discovery.new())
	host.port = 9000
	host.broadcast_address = "127.0.0.1"
	var full = {"code": "1111", "host_name": "Коля", "address": "127.0.0.5", "port": 81}
	full.merge({"game_version": "9", "pilots_count": 3})
	var calls = []
	host.start_announcing(
		func():
			calls.append(clock())
			return [full, ZONE] if host.is_announcing() else []
	)
	expect_eq([host.is_announcing(), calls.size()], [true, 1])
	await wait_until(func(): return socket.get_available_packet_count() >= 6, "three rounds")
	await wait_until(func(): return calls.size() >= 3, "three calls")
	# The thread adds a round of its own when a frame is late.
	expect(calls[2] - calls[0] > 1.9, "rounds are a second apart")
	expect(socket.get_available_packet_count() <= 12, "there are too many rounds")
	expect_within(2.0, calls[0], "three rounds")

	var first = JSON.parse_string(socket.get_packet().get_string_from_utf8())
	var wanted = {"code": "1111", "hostName": "Коля", "address": "127.0.0.5", "port": 81.0}
	wanted.merge({"gameVersion": "9", "pilotsCount": 3.0})
	for key in wanted:
		expect_eq(first.get(key), wanted[key], key)


func test_missing_keys_are_filled_in():
	OS.set_environment("USER", "marina")
	var socket = PacketPeerUDP.new()
	socket.bind(8081)
	var host = adopt(Discovery.new())
	host.game_version = "7.7"
	host.start_announcing(func(): return [ZONE])
	await wait_until(func(): return socket.get_available_packet_count() > 0, "a datagram")
	var heard = JSON.parse_string(socket.get_packet().get_string_from_utf8())
	expect_eq([heard.hostName, heard.gameVersion], ["marina", "7.7"])
	expect(heard.address.is_valid_ip_address(), "an address is filled in")


func test_announce_now_asks_the_provider_and_stopping_ends_it():
	var listener = new_listener()
	var host = adopt(Discovery.new())
	var calls = []
	host.announce_now()
	host.start_announcing(
		func():
			calls.append(true)
			return [ZONE] if calls.size() > 1 else []
	)
	host.announce_now()
	expect_eq(calls.size(), 2)
	host.stop_announcing()
	expect_eq(host.is_announcing(), false)
	await wait_for_codes(listener, ["4721"])
	var heard = clock()
	await wait_for_codes(listener, [])
	expect(clock() - heard > 3.0 - SLACK_S, "the zone lasted")
	expect_within(3.0, heard, "expiry")
	expect_eq(calls.size(), 2)


func test_an_entry_has_the_senders_address_and_every_key():
	if await lacks_other_senders():
		return
	var listener = new_listener()
	var before = Time.get_ticks_msec() / 1000.0
	var fields = '"hostName":"Ann","address":"127.9.9.9","port":81,"pilotsCount":2,"new":[1]'
	shout('{"code":"4721","gameVersion":"%s",%s}' % [VERSION, fields], "127.0.0.3")
	await wait_for_codes(listener, ["4721"])
	var entry = listener.zones[0].duplicate()
	expect(
		before - 0.01 <= entry.last_seen_s and entry.last_seen_s <= clock() + 0.01, "last_seen_s"
	)
	entry.erase("last_seen_s")
	var wanted = {"code": "4721", "host_name": "Ann", "address": "127.0.0.3", "port": 81}
	wanted.merge({"game_version": VERSION, "pilots_count": 2, "same_version": true})
	expect_eq(entry, wanted)


func test_zones_keep_their_order_and_only_real_changes_signal():
	var listener = new_listener()
	var lists = []
	listener.zones_changed.connect(func(): lists.append(codes_of(listener)))
	shout('{"code":"9000","port":1}')
	await wait_for_codes(listener, ["9000"])
	shout('{"code":"1000","port":1,"gameVersion":"other"}')
	await wait_for_codes(listener, ["9000", "1000"])
	expect_eq(listener.zones[1].same_version, false)

	var seen_s = listener.zones[0].last_seen_s
	await wait_s(0.05)
	shout('{"code":"9000","port":1}')
	await wait_until(func(): return listener.zones[0].last_seen_s > seen_s, "last_seen_s")
	expect_eq(lists.size(), 2)
	shout('{"code":"9000","port":1,"pilotsCount":5}')
	await wait_until(func(): return listener.zones[0].pilots_count == 5, "the new count")
	expect_eq(lists, [["9000"], ["9000", "1000"], ["9000", "1000"]])


func test_two_hosts_with_one_code_are_two_zones():
	if await lacks_other_senders():
		return
	var listener = new_listener()
	shout('{"code":"4721","port":8080,"hostName":"Ann"}', "127.0.0.2")
	shout('{"code":"4721","port":8080,"hostName":"Bob"}', "127.0.0.3")
	await wait_for_codes(listener, ["4721", "4721"])


func test_junk_and_datagrams_without_code_or_port_are_ignored():
	var listener = new_listener()
	for junk in [
		"?", "[]", '{"code":"1"}', '{"port":1}', '{"code":"2","port":70000}', '{"code":[]}'
	]:
		shout(junk)
	shout(JSON.stringify(ZONE))
	await wait_for_codes(listener, ["4721"])


func test_stopping_empties_the_list_and_signals_only_if_it_had_zones():
	var listener = new_listener()
	var sizes = []
	listener.zones_changed.connect(func(): sizes.append(listener.zones.size()))
	listener.stop_listening()
	expect_eq([listener.is_listening(), sizes], [false, []])
	expect(listener.start_listening() and listener.start_listening(), "starting twice is fine")
	shout(JSON.stringify(ZONE))
	await wait_for_codes(listener, ["4721"])
	listener.stop_listening()
	expect_eq([listener.zones, sizes], [[], [1, 0]])


func test_a_handler_may_stop_listening():
	var listener = new_listener()
	var sizes = []
	listener.zones_changed.connect(func(): sizes.append(listener.zones.size()))
	listener.zones_changed.connect(listener.stop_listening)
	shout(JSON.stringify(ZONE))
	await wait_until(func(): return sizes.size() == 2, "both signals")
	expect_eq([sizes, listener.is_listening()], [[1, 0], false])


func test_a_port_held_by_another_program_is_reported():
	var holder = PacketPeerUDP.new()
	holder.bind(8081)
	var listener = adopt(Discovery.new())
	expect_eq([listener.start_listening(), listener.is_listening()], [false, false])


func test_several_games_listen_while_paused_and_started_outside_the_tree():
	get_tree().paused = true
	var nodes = [Discovery.new(), Discovery.new(), Discovery.new()]
	var server = new_server()
	var code = await create_zone(await online_client(address_of(server)))
	nodes[0].start_announcing(server.zones_info)
	for node in nodes:
		expect(node.start_listening(), "listening")
		adopt(node)
	for node in nodes:
		await wait_for_codes(node, [code])


func test_a_freed_providers_zone_goes_away():
	var listener = new_listener()
	var server = new_server()
	var code = await create_zone(await online_client(address_of(server)))
	adopt(Discovery.new()).start_announcing(server.zones_info)
	await wait_for_codes(listener, [code])
	server.free()
	await wait_for_codes(listener, [])
