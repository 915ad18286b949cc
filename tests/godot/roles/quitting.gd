extends "res://support/case.gd"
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
