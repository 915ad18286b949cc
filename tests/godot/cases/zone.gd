extends "res://support/zone_case.gd"
## NetZone: entering, the roster, and leaving.


func test_defaults():
	expect_outside(NetZone)
	var defaults = {
		"my_id": "",
		"auto_queue": true,
		"world_hash": "",
		"resume_grace_s": 90.0,
		"host_migration": true,
		"host_port": 8080,
		"bind_address": "*",
		"lan_port": 8081,
		"broadcast_address": "255.255.255.255",
	}
	for property in defaults:
		expect_eq(NetZone.get(property), defaults[property], property)
	expect_eq([NetZone.get_server(), NetZone.is_away("1")], [null, false])
	NetZone.leave_zone()


func test_the_autoloads_work_together():
	var other = await creator(address_of(new_server()))
	NetZone.join(other.zone.code, "Auto", other.client.address)
	await wait_until(func(): return NetPilots.has_pilot(other.zone.my_id), "the other pilot")
	expect_eq([NetClient.is_online, NetClient.my_id], [true, NetZone.my_id])
	NetZone.leave_zone()
	await wait_for_event(other, "peer_left(2)")


func test_create_without_an_address_hosts_and_announces():
	var listener = adopt(Discovery.new())
	listener.start_listening()
	var host = await creator("", {"siteId": "north", "tide": 1.5})
	var zone = host.zone
	expect_eq([zone.in_zone, zone.is_hosting(), zone.is_leader()], [true, true, true])
	expect_eq([zone.my_id, zone.leader_id, zone.has_clock], ["1", "1", true])
	expect_eq([zone.zone.siteId, zone.zone.tide, zone.zone.seed], ["north", 1.5, 0])
	expect_eq(zone.peers, {"1": {"id": "1", "name": "Pilot 1", "joinOrder": 1, "away": false}})
	expect_eq([zone.get_server().port, zone.get_server().zones_info()[0].code], [8080, zone.code])
	await wait_until(func(): return listener.zones.size() == 1, "the announcement")
	expect_eq([listener.zones[0].code, listener.zones[0].host_name], [zone.code, "Pilot 1"])

	zone.leave_zone()
	expect_eq(host.traced(["zone_"]), ["zone_entered()", "zone_left()"])
	expect_outside(zone)
	await wait_until(func(): return listener.zones.is_empty(), "the announcement's end")
	expect_eq(TCPServer.new().listen(8080), OK)


func test_a_taken_port_is_passed_over_and_the_code_is_found_on_the_lan():
	new_server(8080)
	var host = await creator()
	expect(host.zone.get_server().port not in [0, 8080], "another port is used")
	var code = host.zone.code
	for typed in [code, " %s %s " % [code.left(2), code.right(2)], code.insert(2, "-")]:
		var guest = await joiner(typed, "")
		expect_eq([guest.zone.code, guest.zone.is_hosting()], [code, false], typed)


func test_hosting_follows_its_settings():
	var pilots = [new_pilot(), new_pilot()]
	for pilot in pilots:
		pilot.zone.host_port = 9000
		pilot.zone.bind_address = "127.0.0.1"
		pilot.zone.lan_port = 9001
		pilot.zone.broadcast_address = "127.0.0.1"
	LanDiscovery.start_listening()
	await creator("", {}, pilots[0])
	await joiner(pilots[0].zone.code, "", "Guest", pilots[1])
	expect_eq([pilots[0].zone.get_server().port, LanDiscovery.zones], [9000, []])
	expect_eq(TCPServer.new().listen(9000, "127.0.0.2"), OK, "other addresses stay free")
	LanDiscovery.stop_listening()


func test_the_roster_and_its_signals():
	var pilots = await party(3, address_of(new_server()))
	var last = pilots[2]
	expect_eq([Array(last.zone.peer_ids()), last.zone.leader_id], [["1", "2", "3"], "1"])
	expect_eq(last.zone.peers["2"], {"id": "2", "name": "Pilot 2", "joinOrder": 2, "away": false})
	expect_eq([pilots[0].zone.is_hosting(), last.traced(["peer_"])], [false, []])
	var seen = []
	last.zone.peer_left.connect(func(id): seen.append(last.zone.peers.has(id)))
	last.zone.leader_changed.connect(func(_id, _is_me): seen.append(last.zone.leader_id))
	pilots[0].zone.leave_zone()
	await wait_for_event(last, "leader_changed(2, false)")
	await wait_for_event(pilots[1], "leader_changed(2, true)")
	expect_eq(seen, [false, "2"])
	var wanted = ["peer_joined(3)", "peer_left(1)", "leader_changed(2, true)"]
	expect_eq(pilots[1].traced(["peer_", "leader_"]), wanted)


func test_create_zone_and_join_zone_use_the_current_connection():
	var address = address_of(new_server())
	var pilots = [new_pilot(), new_pilot()]
	expect_eq([pilots[0].zone.create_zone({}), pilots[1].zone.join_zone("4721")], [false, false])
	for pilot in pilots:
		pilot.client.connect_to_server(address, "Pilot")
		await wait_for_signal(pilot.client, "connected(false)")
	expect(pilots[0].zone.create_zone({"seed": 7}), "create_zone")
	await wait_for_event(pilots[0], "zone_entered()")
	for visit in 2:
		expect(pilots[1].zone.join_zone(pilots[0].zone.code.insert(2, " ")), "join_zone")
		await wait_until(func(): return pilots[1].zone.in_zone, "the zone")
		expect_eq([pilots[1].zone.zone.seed, pilots[1].zone.my_id], [7, "2"])
		pilots[1].zone.leave_zone()
	expect_eq(pilots[1].client.milestones(), ["connected(false)"])


func test_creating_again_leaves_the_first_zone():
	var pilots = await party(2, address_of(new_server()))
	pilots[1].trace.clear()
	await creator("", {}, pilots[1])
	expect_eq(pilots[1].traced(["zone_"]), ["zone_left()", "zone_entered()"])
	await wait_for_event(pilots[0], "peer_left(2)")


func test_leaving_cancels_an_entry_that_is_under_way():
	var host = await creator()
	for address in ["", "127.0.0.1"]:
		var pilot = new_pilot()
		pilot.zone.join(host.zone.code, "Pilot", address)
		pilot.zone.leave_zone()
		await wait_s(1.5)
		expect_eq([pilot.trace, host.zone.peers.size()], [[], 1])


func test_another_world_is_signalled():
	var host = await creator("", {"worldHash": "aaaa"})
	var mismatches = {"": [], "aaaa": [], "bbbb": ["world_mismatch(aaaa, bbbb)"]}
	for own_hash in mismatches:
		var guest = new_pilot()
		guest.zone.world_hash = own_hash
		await joiner(host.zone.code, "127.0.0.1", "Guest", guest)
		expect_eq(guest.traced(["world_"]), mismatches[own_hash])


func test_a_world_hash_that_is_known_only_after_loading_is_compared_too():
	var host = new_pilot()
	host.zone.world_hash = "aaaa"
	await creator("", {}, host)
	var guest = await joiner(host.zone.code, "127.0.0.1")
	guest.zone.world_hash = "bbbb"
	await wait_for_event(guest, "world_mismatch(aaaa, bbbb)")


func test_handlers_may_call_back_in():
	var host = await creator()
	var guest = new_pilot()
	guest.zone.zone_entered.connect(func(_code): guest.zone.leave_zone(), CONNECT_ONE_SHOT)
	var create = func(): guest.zone.create({}, "Again")
	guest.zone.zone_left.connect(create, CONNECT_ONE_SHOT)
	guest.zone.join(host.zone.code, "Guest", "127.0.0.1")
	await wait_until(func(): return guest.zone.in_zone and guest.zone.is_hosting(), "the new zone")
	expect_eq(guest.traced(["zone_"]), ["zone_entered()", "zone_left()", "zone_entered()"])
	await wait_for_event(host, "peer_left(2)")


func test_disconnecting_the_client_or_freeing_the_nodes_leaves_at_once():
	var pilots = await party(4, address_of(new_server()))
	pilots[1].client.disconnect_from_server()
	await wait_for_event(pilots[1], "zone_left()")
	pilots[2].free()
	pilots[3].plays = false
	pilots[3].zone.free()
	await wait_until(func(): return pilots[0].zone.peers.size() == 1, "an empty zone")
	expect_eq(pilots[0].traced(["peer_away"]), [])


func test_the_client_or_the_server_may_be_freed_under_a_zone():
	var host = await creator()
	var guests = [await joiner(host.zone.code, HERE), await joiner(host.zone.code, HERE)]
	guests[1].set_process(false)
	guests[1].client.free()
	await wait_for_event(guests[1], "zone_left()")
	await wait_for_event(host, "peer_left(3)")
	expect_eq(guests[1].zone.create({}, "Pilot"), false)
	host.zone.get_server().free()
	expect_eq(host.zone.get_server(), null)
	host.zone.leave_zone()
	await wait_for_event(guests[0], "host_changed(2, true)")
	await creator("", {}, host)


func test_a_pilot_on_a_plug_in_transport_joins_through_the_hosts_server():
	var host = await creator()
	var peer = MemoryPeer.new()
	host.zone.get_server().attach_peer(peer.other_end(), "lobby")
	Client.register_transport("steam", func(_address): return peer)
	var guest = await joiner(host.zone.code, "steam:1")
	Client.register_transport("steam", Callable())
	await wait_for_sample(host, guest.zone.my_id, "name", "Guest")
	await wait_for_queue([host, guest], ["1", "2"])
