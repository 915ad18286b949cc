extends "res://support/case.gd"
## Clients that connect by name, on a machine whose resolver the Rust side has set up.

var name_server = PacketPeerUDP.new()


func hanging():
	expect_eq(name_server.bind(53, "127.0.0.1"), OK)
	var started = clock()
	var clients = [new_client(), new_client(), new_client()]
	for client in clients:
		client.connect_to_server("hill.test", "Pilot")
	await wait_until(func(): return name_server.get_available_packet_count() > 0, "the query")
	for frame in 10:
		await get_tree().process_frame
	expect_eq(clients[0].state, clients[0].State.CONNECTING)
	clients[1].disconnect_from_server()
	clients[2].free()
	await online_client(address_of(new_server()))
	expect_within(2.0, started, "playing on beside three hanging lookups")
	print("quitting")


func unknown_and_refusing():
	var client = new_client()
	client.reconnect_delays_s = []
	client.connect_to_server("nowhere.test", "Pilot")
	await wait_for_signal(client, "disconnected(false)")
	expect_eq(client.trace, GIVING_UP)
	expect_in("nowhere.test", client.error_texts[0])
	for bind in ["127.0.0.1", "::1"]:
		await online_client("both.test:%d" % new_server(0, bind).port)


func two_addresses():
	var started = clock()
	var client = await online_client("hill.test")
	expect_within(1.0, started, "connecting")
	expect_eq(client.milestones(), ["connected(false)"])
