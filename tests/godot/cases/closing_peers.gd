extends "res://support/zone_case.gd"
## However a transport's connection ends, `close` is called on each end once, and last.

var server_ends = []
var client_ends = []


func _exit_tree():
	Client.register_transport("steam", Callable())


func dial(_address, server):
	server_ends.append(MemoryPeer.new())
	client_ends.append(server_ends[-1].other_end())
	server.attach_peer(server_ends[-1], "guest")
	return client_ends[-1]


func server_and_client():
	var server = new_server()
	Client.register_transport("steam", dial.bind(server))
	var client = await online_client("steam:1")
	client.reconnect_delays_s = []
	return [server, client]


func expect_closed_once(ends):
	var is_closed = func(end): return not end.closes.is_empty()
	await wait_until(func(): return ends.all(is_closed), "a close on each end")
	for frame in 5:
		await get_tree().process_frame
	for end in ends:
		expect_eq([end.closes.size(), end.uses_after_close], [1, 0], "closes, and calls after it")


func test_when_the_client_leaves():
	(await server_and_client())[1].disconnect_from_server()
	await expect_closed_once(server_ends + client_ends)


func test_when_the_server_stops():
	(await server_and_client())[0].stop()
	await expect_closed_once(server_ends + client_ends)
	expect_eq(server_ends[0].closes, [1001])


func test_when_the_link_breaks():
	await server_and_client()
	client_ends[0].link.state = MemoryPeer.CLOSED
	await expect_closed_once(server_ends + client_ends)


func test_when_either_node_is_freed():
	for index in 2:
		(await server_and_client())[index].free()
		await expect_closed_once(server_ends + client_ends)


func test_when_a_peer_never_opens():
	var stuck = MemoryPeer.new()
	stuck.link.state = MemoryPeer.CONNECTING
	Client.register_transport("steam", func(_address): return stuck)
	var client = new_client()
	client.reconnect_delays_s = []
	client.connect_timeout_s = 0.1
	client.connect_to_server("steam:1", "Pilot")
	await expect_closed_once([stuck])


func test_when_a_peer_ends_its_own_connection():
	var nodes = await server_and_client()
	server_ends[0].on_use = func(): nodes[0].stop()
	await expect_closed_once(server_ends + client_ends)
	nodes = await server_and_client()
	client_ends[1].on_use = func(): nodes[1].disconnect_from_server()
	await expect_closed_once(server_ends + client_ends)


func test_a_close_may_free_the_server():
	var nodes = await server_and_client()
	var end = server_ends[0]
	end.on_close = nodes[0].free
	end.link.state = MemoryPeer.CLOSED
	await expect_closed_once(server_ends + client_ends)
	expect(not is_instance_valid(nodes[0]), "the server is freed")


func test_when_a_zones_server_has_no_room():
	var host = await creator()
	var peers = range(257).map(func(_index): return MemoryPeer.new())
	expect_error("256 peers are attached already")
	expect_eq(peers.map(func(peer): return host.zone.attach_peer(peer, "crowd"))[-1], -1)
	expect_eq(peers[-1].closes, [1013])
	host.zone.leave_zone()
	await expect_closed_once(peers)


func test_when_a_zone_refuses_or_kicks_the_pilot():
	var host = await creator()
	Client.register_transport("steam", dial.bind(host.zone))
	var guest = new_pilot()
	guest.zone.join("1000" if host.zone.code != "1000" else "1001", "Guest", "steam:1")
	await wait_for_event(guest, "zone_error(ZONE_NOT_FOUND)")
	await expect_closed_once(server_ends + client_ends)
	await joiner(host.zone.code, "steam:1", "Guest", guest)
	host.zone.kick(guest.zone.my_id)
	await wait_for_event(guest, "zone_error(KICKED)")
	await expect_closed_once(server_ends + client_ends)
