extends MultiplayerPeerExtension
## The peer of a zone. It forwards to the library, which sets its public variables.

const MODE_SHIFT: int = 32
const KEPT_BIT: int = 1 << 34
const CHANNEL_SHIFT: int = 35

var id: int = 0
var status: ConnectionStatus = CONNECTION_CONNECTING
var handover: RefCounted
var begin_frame: Callable
var advance: Callable
var take: Callable
var put: Callable
var refuse: Callable
var drop: Callable
var hang_up: Callable

## The next packet's sender and the rest that describes it, or 0.
var _next: int = 0
var _target: int = TARGET_PEER_BROADCAST
var _mode: TransferMode = TRANSFER_MODE_RELIABLE
var _channel: int = 0
var _is_refusing: bool = false
## A SceneMultiplayer has this peer. Otherwise a packet may begin with any bytes.
var _is_scene: bool = false
var _hushed: Array[Object] = []


## Blocks that object's signals until the engine is done with the current packet.
func hush(object: Object) -> void:
	if not object.is_blocking_signals():
		object.set_block_signals(true)
		_hushed.append(object)


func _poll() -> void:
	begin_frame.call()
	# A connected SceneMultiplayer asks for packets next.
	if status != CONNECTION_CONNECTED or not _is_scene:
		_get_available_packet_count()


## Peers come and go in their place among the packets, so their signals are emitted from here.
func _get_available_packet_count() -> int:
	while _hushed:
		var object: Variant = _hushed.pop_back()
		if is_instance_valid(object):
			object.set_block_signals(false)
	while _next == 0:
		var found: int = advance.call()
		if found >= 0:
			_next = found
			break
		var api := _find_api()
		_is_scene = api != null
		var change: Array = take.call()
		_outlive.call_deferred(self)
		callv(change[0], change.slice(1))
		# A handler has given the engine another peer, which it would ask for our packet.
		if api and api.multiplayer_peer != self:
			return 0
	return signi(_next)


func _get_packet_script() -> PackedByteArray:
	if _next == 0 and _get_available_packet_count() == 0:
		return PackedByteArray()
	if _next & KEPT_BIT:
		hush(_find_api())
	_next = 0
	return take.call()


func _get_packet_peer() -> int:
	return _next & 0x7FFFFFFF


func _get_packet_mode() -> TransferMode:
	return (_next >> MODE_SHIFT & 3) as TransferMode


func _get_packet_channel() -> int:
	return _next >> CHANNEL_SHIFT


func _put_packet_script(packet: PackedByteArray) -> Error:
	return put.call(packet, _target, _mode, _channel, _is_scene)


func _get_max_packet_size() -> int:
	return 4 << 20


func _set_target_peer(peer: int) -> void:
	_target = peer


func _set_transfer_mode(mode: TransferMode) -> void:
	_mode = mode


func _get_transfer_mode() -> TransferMode:
	return _mode


func _set_transfer_channel(channel: int) -> void:
	_channel = channel


func _get_transfer_channel() -> int:
	return _channel


func _get_connection_status() -> ConnectionStatus:
	return status


func _get_unique_id() -> int:
	return id


func _is_server() -> bool:
	return id == TARGET_PEER_SERVER


func _is_server_relay_supported() -> bool:
	return true


func _set_refuse_new_connections(is_refusing: bool) -> void:
	_is_refusing = is_refusing
	refuse.call(is_refusing)


func _is_refusing_new_connections() -> bool:
	return _is_refusing


func _disconnect_peer(peer: int, is_forced: bool) -> void:
	drop.call(peer, is_forced)
	if _get_packet_peer() == peer:
		_next = 0


func _close() -> void:
	hang_up.call()
	id = 0
	status = CONNECTION_DISCONNECTED
	_next = 0


func _on_connected(peer: int, is_kept: bool) -> void:
	if is_kept:
		handover.call(&"admit", peer)
	else:
		peer_connected.emit(peer)


func _on_disconnected(peer: int) -> void:
	peer_disconnected.emit(peer)


func _on_server_lost() -> void:
	var api := _find_api()
	if api and handover.call(&"is_wanted", api):
		return
	if status == CONNECTION_CONNECTED and id != TARGET_PEER_SERVER:
		peer_disconnected.emit(TARGET_PEER_SERVER)
	_close()


func _on_handover(former_id: int, is_kept: bool) -> void:
	handover.call(&"begin", _find_api(), former_id, is_kept)


func _on_settled() -> void:
	handover.call(&"settle")


## The one that this peer is assigned to, which the engine doesn't say.
func _find_api() -> MultiplayerAPI:
	for connection: Dictionary in peer_connected.get_connections():
		var api := (connection.callable as Callable).get_object() as MultiplayerAPI
		if api and api.has_method(&"clear"):
			return api
	return null


## A handler may let go of this peer while the engine is inside it. The deferred call holds it.
func _outlive(_peer: MultiplayerPeer) -> void:
	pass
