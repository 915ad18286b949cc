extends "res://support/case.gd"
## Freeing a node is quick and releases what it held.


func free_quickly(node):
	var started = clock()
	node.free()
	expect_within(1.0, started, "freeing")


func test_a_connecting_client():
	var server = adopt(ScriptedServer.new())
	server.accepts = false
	var client = new_client()
	client.connect_to_server(address_of(server), "Pilot")
	await wait_s(0.2)
	free_quickly(client)


func test_a_client_that_waits_to_retry_tries_no_more():
	var server = adopt(ScriptedServer.new())
	var client = await online_client(address_of(server))
	client.reconnect_delays_s = [3.0]
	server.sockets[0].peer.close(1001)
	await wait_for_signal(client, "disconnected(true)")
	free_quickly(client)
	await wait_s(3.5)
	expect_eq(server.sockets.size(), 1)


func test_an_online_client_leaves_its_zone():
	var pilots = await zone_of(2, address_of(new_server()))
	var started = clock()
	free_quickly(pilots[1])
	await take(pilots[0], "peerLeft")
	expect_within(1.0, started, "leaving")


func test_a_client_may_be_queued_for_freeing_in_its_own_handler():
	var pilots = await zone_of(2, address_of(new_server()))
	pilots[1].message.connect(func(_type, _data, _from): pilots[1].queue_free())
	pilots[0].send("pilotState")
	await take(pilots[0], "peerLeft")


func test_a_server_with_guests_frees_its_port():
	var server = new_server(8080)
	var pilots = await zone_of(2, address_of(server))
	var blocked = await old_client(address_of(server))
	blocked.reading = false
	free_quickly(server)
	expect_eq(TCPServer.new().listen(8080, "127.0.0.1"), OK)
	await wait_for_signal(pilots[1], "disconnected(true)")


func test_a_server_that_never_entered_the_tree_frees_its_port():
	var server = LocalServer.new()
	expect_eq(server.start(8080), OK)
	free_quickly(server)
	expect_eq(TCPServer.new().listen(8080), OK)


func test_discovery_frees_its_port_and_falls_silent():
	var discovery = adopt(Discovery.new())
	discovery.start_listening()
	discovery.start_announcing(func(): return [{"code": "4721", "port": 8080}])
	await wait_until(func(): return discovery.zones.size() == 1, "its own zone")
	free_quickly(discovery)
	await wait_s(0.2)
	var socket = PacketPeerUDP.new()
	expect_eq(socket.bind(8081), OK)
	await wait_s(1.5)
	expect_eq(socket.get_available_packet_count(), 0)
