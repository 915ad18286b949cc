extends "res://support/case.gd"
## An arena, steered by `suite/multiplayer`. Its orders come as the cues 1, 2, 3 and so on, each a
## JSON array of a method of this script and its arguments. Only `_make_peer` knows the two peers.

const Arena = preload("res://support/arena.gd")
const ENET_PORT = 8090

var arena
var peer
var is_done = false
var orders = 0


## Options: `peer`, which is `enet` or `zone`; `code` to join, or else it hosts; `address`,
## `spawners`, `password` and `encoding`; and the flags `raw`, `migration`, `no_relay`, `no_peer`,
## `direct_calls` and `impatient`.
func play():
	arena = adopt(Arena.new(options.get("spawners", "stock")))
	multiplayer.server_relay = not options.has("no_relay")
	if options.has("password"):
		multiplayer.auth_callback = _check_password
		multiplayer.peer_authenticating.connect(_show_password)
	NetClient.prefer_json = options.get("encoding") == "json"
	NetZone.multiplayer_migration = options.has("migration")
	NetZone.multiplayer_direct_calls = options.has("direct_calls")
	NetZone.multiplayer_server_changed.connect(
		func(id, is_me): arena.trace.append("server_changed(%d, %s)" % [id, is_me])
	)
	if options.peer == "zone" and options.has("code"):
		NetZone.join(options.code, "Guest", options.get("address", ""))
	elif options.peer == "zone":
		NetZone.create({}, "Host", options.get("address", ""))
	if not options.has("no_peer"):
		connect_peer()
	if options.peer == "zone":
		expect((await NetZone.wait_for_entry()).ok, "the zone")
	print("ready: ", NetZone.code)
	while not is_done:
		orders += 1
		var order = JSON.parse_string(await wait_for_cue(str(orders)))
		await callv(order[0], order.slice(1))


func _process(_delta):
	if peer and options.has("raw"):
		peer.poll()
		while peer.get_available_packet_count():
			var about = [peer.get_packet_peer(), peer.get_packet_mode(), peer.get_packet_channel()]
			arena.trace.append(
				"packet(%d, %d, %d, %s)" % (about + [peer.get_packet().hex_encode()])
			)


func connect_peer():
	if options.has("raw"):
		peer = _make_peer()
		peer.peer_connected.connect(func(id): arena.trace.append("connected(%d)" % id))
		return
	multiplayer.multiplayer_peer = _make_peer()
	if multiplayer.is_server():
		arena.add_player(1)


func report():
	var view = arena.describe()
	view.id = peer.get_unique_id() if peer else view.id
	view.pilots = {}
	for id in NetZone.peers:
		view.pilots[id] = NetZone.multiplayer_id_of(id)
		expect_eq(NetZone.pilot_id_of(view.pilots[id]), id, "the way back")
	view.away = Array(NetZone.peer_ids()).filter(NetZone.is_away).size()
	print("report: ", JSON.stringify(view))


func say(method, target, text):
	expect_eq(arena.rpc_id(int(target), method, text), OK)


func send_bytes(target, text):
	multiplayer.send_bytes(text.to_utf8_buffer(), int(target))


func send_large(target, size):
	var bytes = Crypto.new().generate_random_bytes(int(size))
	arena.trace.append("sent(%d %d)" % [bytes.size(), hash(bytes)])
	arena.large.rpc_id(int(target), bytes)


func put(target, mode, channel, hex):
	peer.set_target_peer(int(target))
	peer.transfer_mode = int(mode)
	peer.transfer_channel = int(channel)
	expect_eq(peer.put_packet(hex.hex_decode()), OK)


func talk(talks):
	arena.talks = talks


func forget():
	arena.trace.clear()


func spawn_crate(crate_name, of):
	arena.crate_spawner.spawn({"name": crate_name, "of": int(of)})


func free_crate(crate_name):
	arena.crates.get_node(crate_name).queue_free()


func hurt(id, health):
	arena.players.get_node("Player%d" % id).health = int(health)


func set_timeout(seconds):
	NetZone.multiplayer_timeout_s = seconds


func refuse(refuses):
	multiplayer.refuse_new_connections = refuses


func send_away(id):
	arena.reliable.rpc_id(int(id), "go")
	await wait_s(0.3)
	multiplayer.multiplayer_peer.disconnect_peer(int(id))


func let_go():
	arena.crate_spawner = null
	multiplayer.multiplayer_peer.close()
	multiplayer.multiplayer_peer = OfflineMultiplayerPeer.new()


func say_goodbye():
	arena.reliable.rpc("goodbye")
	NetZone.leave_zone()


## Until the next order.
func block():
	print("blocking")
	while not has_cue(str(orders + 1)):
		OS.delay_msec(20)


func quit():
	is_done = true


func _make_peer():
	if options.peer == "zone":
		return NetZone.get_multiplayer_peer()
	# A web template may lack the class.
	var enet = ClassDB.instantiate("ENetMultiplayerPeer")
	if options.has("code"):
		enet.create_client(options.get("address", "127.0.0.1"), ENET_PORT)
		# A refused client hears nothing, and by default waits for 30 s.
		if options.has("impatient"):
			enet.get_peer(1).set_timeout(32, 2000, 2000)
	else:
		enet.create_server(ENET_PORT)
	return enet


func _show_password(id):
	multiplayer.auth_timeout = 0.0
	if not multiplayer.is_server():
		multiplayer.send_auth(id, options.password.to_utf8_buffer())
		multiplayer.complete_auth(id)


func _check_password(id, data):
	if data.get_string_from_utf8() == options.password:
		multiplayer.complete_auth(id)
	else:
		multiplayer.multiplayer_peer.disconnect_peer(id)
