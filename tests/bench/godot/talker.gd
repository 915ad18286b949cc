extends Node
## One pilot who sends 100 small events a second, through a NetZone or as RPCs, and checks the
## others'.

const PER_S := 100.0
const RPC_PORT := 8090

var is_talking := false
var sent := 0
var received := 0
## Events that were refused, or came twice or out of order.
var faults := 0
var sending_us := 0

var _zone: NetZoneNode
var _owed := 0.0
var _next: Dictionary = {}


## It enters the zone of `code`, or with none hosts one. Returns the code.
func use_zone(code: String) -> String:
	var client := NetClientNode.new()
	_zone = NetZoneNode.new()
	_zone.client_node = client
	_zone.bind_address = "127.0.0.1"
	_zone.broadcast_address = "127.0.0.1"
	_zone.event_received.connect(_on_event)
	add_child(client)
	add_child(_zone)
	if code:
		_zone.join(code, "Pilot", "127.0.0.1")
	else:
		_zone.create({}, "Pilot")
	await _zone.wait_for_entry()
	return _zone.code


## The same with Godot's own multiplayer, whose root is this node's parent.
func use_rpc(code: String) -> String:
	var peer := WebSocketMultiplayerPeer.new()
	peer.inbound_buffer_size = 1 << 22
	peer.outbound_buffer_size = 1 << 22
	peer.max_queued_packets = 1 << 16
	get_tree().set_multiplayer(SceneMultiplayer.new(), get_parent().get_path())
	if code:
		peer.create_client("ws://127.0.0.1:%d" % RPC_PORT)
	else:
		peer.create_server(RPC_PORT, "127.0.0.1")
	multiplayer.multiplayer_peer = peer
	if code:
		await multiplayer.connected_to_server
	return "rpc"


func pilots() -> int:
	return _zone.peers.size() if _zone else multiplayer.get_peers().size() + 1


func _process(delta: float) -> void:
	if not _zone and multiplayer.multiplayer_peer is WebSocketMultiplayerPeer:
		# The tree would poll before the stopwatch starts.
		multiplayer.poll()
	_owed += PER_S * delta if is_talking else 0.0
	var began := Time.get_ticks_usec()
	while _owed >= 1.0:
		_owed -= 1.0
		var data := [sent, Vector3(12.5, 830.0, -77.25)]
		if _zone:
			faults += int(not _zone.send_event("marker", data))
		else:
			faults += int(rpc(&"_marker", data) != OK)
		sent += 1
	sending_us += Time.get_ticks_usec() - began


@rpc("any_peer", "reliable")
func _marker(data: Array) -> void:
	_count(data, multiplayer.get_remote_sender_id())


func _on_event(_event: String, data: Variant, from_id: String) -> void:
	_count(data, from_id)


func _count(data: Array, sender: Variant) -> void:
	var number: int = data[0]
	faults += int(_next.get(sender, number) != number)
	_next[sender] = number + 1
	received += 1
