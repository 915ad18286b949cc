extends Node
## One game's end of one way to play, on a SceneMultiplayer of its own. Each of the two games
## synchronizes 10 nodes and makes 10 reliable calls a second. The guest also asks for an echo in
## each frame.

const ENET_PORT := 8090
const NODES := 10
const FRAMES_PER_CALL := 6

## `enet`, `websocket`, `lane` or `direct`.
var way: String
var client: NetClientNode
var zone: NetZoneNode
## In milliseconds, by kind.
var samples: Dictionary[String, Array] = {}
## Reliable calls that were lost, doubled or out of turn.
var faults := 0

var _pilots: NetPilotsNode
## Peer 1's nodes, and the guest's.
var _sides: Array[Node] = [Node.new(), Node.new()]
var _frames := 0
var _calls_made := 0
var _calls_taken := 0
## By kind: when the things were sent that have come in this frame, and when the last one came.
var _arrivals: Dictionary[String, Array] = {}
var _arrived_at: Dictionary[String, float] = {}


class Mover:
	extends Node3D
	var moved_at := 0.0

	func _init() -> void:
		var synchronizer := MultiplayerSynchronizer.new()
		synchronizer.name = "Synchronizer"
		synchronizer.replication_config = SceneReplicationConfig.new()
		for property: NodePath in [^".:position", ^".:moved_at"]:
			synchronizer.replication_config.add_property(property)
		add_child(synchronizer)


func _init(way_name: String) -> void:
	way = way_name
	name = way_name
	for side in _sides.size():
		_sides[side].name = "Side%d" % side
		add_child(_sides[side])
		for number in NODES:
			var mover := Mover.new()
			mover.name = "Mover%d" % number
			_sides[side].add_child(mover)
		var last: Mover = _sides[side].get_child(-1)
		last.get_child(0).synchronized.connect(func() -> void: _note("update", last.moved_at))


## Without a `code` this game is peer 1. ENet dials `host`, and the others dial `relay`.
func begin(relay: String, host: String, code: String, has_poses: bool) -> void:
	multiplayer.peer_connected.connect(_give_authority)
	if way == "enet":
		var enet := ENetMultiplayerPeer.new()
		if code:
			enet.create_client(host, ENET_PORT)
		else:
			enet.create_server(ENET_PORT)
		multiplayer.multiplayer_peer = enet
		return
	client = NetClientNode.new()
	client.use_udp = way != "websocket"
	client.direct_paths = way == "direct"
	zone = NetZoneNode.new()
	zone.setup(client)
	add_child(client)
	add_child(zone)
	if has_poses:
		_pilots = NetPilotsNode.new()
		_pilots.setup(zone)
		add_child(_pilots)
		client.message.connect(_hear)
	if code:
		zone.join(code, "Guest", relay)
	else:
		zone.create({}, "Host", relay)
	multiplayer.multiplayer_peer = zone.get_multiplayer_peer()
	await zone.wait_for_entry()


## Whether the other game is there, on the path that this way is about.
func is_on_its_path() -> bool:
	if multiplayer.get_peers().is_empty() or way == "enet":
		return not multiplayer.get_peers().is_empty()
	var stats: Dictionary = client.get_stats()
	if way == "direct":
		return stats.pilots.values().any(func(it: Dictionary) -> bool: return it.path == "direct")
	return stats.path == ("udp" if way == "lane" else "websocket")


## All ways get the same `now` in a frame, so it doesn't matter which the engine has polled first.
func step(now: float) -> void:
	_arrivals.get_or_add("frame", [])
	for kind in _arrivals:
		for sent_at: float in _arrivals[kind]:
			_sample(kind, now - sent_at)
		# Those that come in one frame are one change on the screen.
		_sample(kind + "_gap", now - _arrived_at.get(kind, now))
		_arrived_at[kind] = now
	_arrivals.clear()
	if multiplayer.get_peers().is_empty():
		return
	var place := Vector3(sin(now) * 30.0, 830.0, cos(now) * 30.0)
	for mover: Mover in _sides[0 if multiplayer.is_server() else 1].get_children():
		mover.position = place
		mover.moved_at = now
	if _pilots:
		_pilots.set_local_state(place, Quaternion.IDENTITY, Vector3.ZERO, "FLY", "sport")
	if not multiplayer.is_server():
		_ask.rpc_id(1, now)
	_frames += 1
	if _frames % FRAMES_PER_CALL == 0:
		_calls_made += 1
		_call.rpc(_calls_made, now)


## A gap that still lasts counts too.
func close_gaps(now: float) -> void:
	for kind in _arrived_at:
		_sample(kind + "_gap", now - _arrived_at[kind])


func _give_authority(other: int) -> void:
	_sides[1].set_multiplayer_authority(maxi(other, multiplayer.get_unique_id()))


func _sample(kind: String, seconds: float) -> void:
	samples.get_or_add(kind, []).append(snappedf(seconds * 1000.0, 0.01))


func _note(kind: String, sent_at: float) -> void:
	_arrivals.get_or_add(kind, []).append(sent_at)


## A pose has the zone's time, so only its gaps mean something.
func _hear(type: String, _data: Dictionary, _from_id: String) -> void:
	if type == "pilotState":
		_arrivals.get_or_add("pose", [])


@rpc("any_peer", "unreliable")
func _ask(sent_at: float) -> void:
	_answer.rpc_id(multiplayer.get_remote_sender_id(), sent_at)


@rpc("authority", "unreliable")
func _answer(sent_at: float) -> void:
	_note("echo", sent_at)


@rpc("any_peer", "reliable")
func _call(number: int, sent_at: float) -> void:
	faults += int(number != _calls_taken + 1)
	_calls_taken = number
	_note("reliable", sent_at)
