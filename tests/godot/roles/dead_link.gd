extends "res://support/case.gd"
## The two ends of a cable that gets cut.

const ADDRESS = "10.77.0.1:8080"


func host():
	new_server(8080, "*")
	var client = await online_client(ADDRESS)
	print("ready\nzone: ", await create_zone(client))
	var names = {}
	client.message.connect(
		func(type, data, _from):
			if type == "peerJoined":
				names[data.peer.id] = data.peer.name
			elif type == "peerLeft":
				print("left: ", names[data.id])
	)
	await wait_for_cue("quit")


func guests():
	var ours = await online_client(ADDRESS, "ours")
	ours.connect_timeout_s = 2.0
	ours.reconnect_delays_s = range(60).map(func(_attempt): return 0.5)
	ours.disconnected.connect(func(_will_reconnect): print("lost the server"))
	ours.connected.connect(func(_reconnect): print("back online"))
	await join_zone(ours, options.code)
	await join_zone(await old_client(ADDRESS, "old"), options.code)
	print("ready")
	await wait_for_cue("quit")
