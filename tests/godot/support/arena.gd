extends Node
## A game that knows only Godot's multiplayer. It spawns an avatar for each peer, and notes all that
## it is told.

const AVATAR = "res://support/avatar.tscn"

var trace = []
## By sender: the numbers that have come, as runs without a gap.
var runs = {}
var said = 0
var talks = false
## The server's, and synchronized in each frame on a node that isn't spawned.
var ticks = 0
var players = Node.new()
var crates = Node.new()
var crate_spawner


## `spawners` is `ours`, `stock` or `none`.
func _init(spawners):
	name = "Arena"
	Engine.set_meta("spawners", spawners)
	players.name = "Players"
	crates.name = "Crates"
	add_child(players)
	add_child(crates)
	if spawners != "none":
		_add_spawner(spawners, players).add_spawnable_scene(AVATAR)
		crate_spawner = _add_spawner(spawners, crates)
	var synchronizer = MultiplayerSynchronizer.new()
	synchronizer.name = "Sync"
	synchronizer.replication_config = SceneReplicationConfig.new()
	synchronizer.replication_config.add_property(".:ticks")
	add_child(synchronizer)


func _ready():
	if crate_spawner:
		crate_spawner.set_spawn_function(_make_crate)
	for event in ["connected_to_server", "connection_failed", "server_disconnected"]:
		multiplayer.connect(event, func(): trace.append(event))
	for event in ["connected", "disconnected", "authenticating", "authentication_failed"]:
		multiplayer.connect("peer_" + event, func(id): trace.append("%s(%d)" % [event, id]))
	multiplayer.peer_packet.connect(func(id, it): _note("bytes", it.get_string_from_utf8(), id))
	multiplayer.peer_connected.connect(add_player)
	multiplayer.peer_disconnected.connect(remove_player)


func _process(_delta):
	if is_online() and multiplayer.is_server():
		ticks += 1
	if is_online() and talks:
		said += 1
		count.rpc(said)


func is_online():
	var peer = multiplayer.multiplayer_peer
	return peer and peer.get_connection_status() == MultiplayerPeer.CONNECTION_CONNECTED


func add_player(id):
	if crate_spawner and multiplayer.is_server():
		var avatar = load(AVATAR).instantiate()
		avatar.name = "Player%d" % id
		avatar.player = id
		players.add_child(avatar, true)
		avatar.get_node("Spawner").spawn("Map")


func remove_player(id):
	if crate_spawner and multiplayer.is_server():
		players.get_node("Player%d" % id).queue_free()


func describe():
	var avatars = {}
	for avatar in players.get_children():
		avatars[avatar.name.trim_prefix("Player")] = {
			"instance": str(avatar.get_instance_id()),
			"player": avatar.player,
			"authority": avatar.get_node("Input").get_multiplayer_authority(),
			"health": avatar.health,
			"steps": avatar.steps,
			"readied": avatar.readied,
			"has_kept_its_id": avatar.has_kept_its_id,
			"has_the_camera": avatar.get_node("Camera").is_current(),
			"items": avatar.get_node("Bag").get_children().map(func(it): return it.name),
		}
	return {
		"id": multiplayer.get_unique_id() if is_online() else 0,
		"peers": multiplayer.get_peers() if is_online() else [],
		"trace": trace,
		"runs": runs,
		"said": said,
		"ticks": ticks,
		"avatars": avatars,
		"crates":
		crates.get_children().map(func(it): return "%s of %d" % [it.name, it.get_meta("of")]),
	}


@rpc("any_peer", "reliable")
func reliable(text):
	_note("reliable", text)


@rpc("any_peer", "unreliable")
func unreliable(text):
	_note("unreliable", text)


@rpc("any_peer", "unreliable_ordered", "call_remote", 3)
func ordered(text):
	_note("ordered", text)


@rpc("any_peer", "reliable", "call_local", 2)
func local(text):
	_note("local", text)


@rpc("authority", "reliable")
func decree(text):
	_note("decree", text)


@rpc("any_peer", "reliable")
func large(bytes):
	_note("large", "%d %d" % [bytes.size(), hash(bytes)])


@rpc("any_peer", "reliable")
func count(number):
	var own = runs.get_or_add(multiplayer.get_remote_sender_id(), [])
	if own and own[-1][1] == number - 1:
		own[-1][1] = number
	else:
		own.append([number, number])


func _note(kind, text, from = multiplayer.get_remote_sender_id()):
	trace.append("%s(%d, %s)" % [kind, from, text])


func _add_spawner(spawners, parent):
	var spawner = NetSpawner.new() if spawners == "ours" else MultiplayerSpawner.new()
	spawner.name = parent.name + "Spawner"
	spawner.spawn_path = "../" + parent.name
	for event in ["spawned", "despawned"]:
		spawner.connect(event, func(node): trace.append("%s(%s)" % [event, node.name]))
	add_child(spawner)
	return spawner


func _make_crate(data):
	var crate = Node.new()
	crate.name = data.name
	crate.set_meta("of", int(data.of))
	crate.set_meta("data", data)
	return crate
