extends "res://support/zone_case.gd"
## Each role leaves the autoloads in the middle of something. The runner then quits.


func wait_for_state(state):
	await wait_until(func(): return NetClient.state == state, "state %d" % state)


func while_connecting():
	var server = adopt(ScriptedServer.new())
	server.accepts = false
	NetClient.connect_to_server(address_of(server), "Pilot")
	await wait_s(0.2)
	expect_eq(NetClient.state, NetClient.State.CONNECTING)
	print("quitting")


func while_waiting_for_welcome():
	var server = adopt(ScriptedServer.new())
	server.welcomes = false
	NetClient.connect_to_server(address_of(server), "Pilot")
	await wait_for_state(NetClient.State.HANDSHAKE)
	print("quitting")


func while_waiting_to_retry():
	NetClient.reconnect_delays_s = [20.0]
	NetClient.connect_to_server(REFUSING, "Pilot")
	await wait_for_state(NetClient.State.WAIT_RETRY)
	print("quitting")


func while_online_with_a_server_that_reads_nothing():
	var server = adopt(ScriptedServer.new())
	NetClient.connect_to_server(address_of(server), "Pilot")
	await wait_for_state(NetClient.State.ONLINE)
	server.sockets[0].reading = false
	for index in 100:
		NetClient.send("pilotState", {"pilotId": str(index), "wing": "w".repeat(20_000)})
	print("quitting")


func while_hosting_and_announcing():
	var server = new_server(8080, "*")
	await zone_of(3, address_of(server))
	(await old_client(address_of(server))).reading = false
	LanDiscovery.start_listening()
	LanDiscovery.start_announcing(func(): return server.zones_info())
	await wait_until(func(): return LanDiscovery.zones.size() == 1, "the zone")
	print("quitting")


func with_a_transport_registered_and_in_use():
	var server = new_server(8080)
	var peer = MemoryPeer.new()
	server.attach_peer(peer.other_end(), "lobby")
	Client.register_transport("steam", func(_address): return peer)
	NetClient.connect_to_server("steam:1", "Pilot")
	await wait_for_state(NetClient.State.ONLINE)
	print("quitting")


func while_hosting_a_zone_with_bots_and_followers():
	NetZone.create({}, "Pilot")
	await NetZone.zone_entered
	var guest = await joiner(NetZone.code, "")
	NetPilots.send_bot_state("bot-1", Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "Bot", "w")
	NetPilots.follow(guest.zone.my_id, adopt(Node3D.new()))
	NetZone.get_server().attach_peer(MemoryPeer.new(), "lobby")
	await wait_until(func(): return NetPilots.get_pilot_ids().size() == 2, "the guest")
	print("quitting")


func while_looking_for_a_lost_host():
	var tap = new_tap(address_of(new_server()))
	NetZone.create({}, "Pilot", address_of(tap))
	await NetZone.zone_entered
	await wait_s(0.5)
	tap.accepts = false
	tap.cut()
	await wait_until(func(): return NetZone.is_reconnecting, "the loss")
	print("quitting")


func while_searching_the_lan():
	expect(NetZone.join("4721", "Pilot"), "join")
	print("quitting")
