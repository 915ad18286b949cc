extends RefCounted
## Takes a SceneMultiplayer from one peer 1 to the next.
##
## The engine's caches break if an id changes under them, so it is cleared, and told of every peer
## again. The game hears none of that: only of the new server, and of peers who have gone meanwhile.

const SPAWNERS: StringName = &"_net_spawners"

var _zone: WeakRef
## The rest is set during a handover only, because the API holds this through its peer.
var _api: MultiplayerAPI
var _former_id: int
var _known_peers: PackedInt32Array
## The outermost first.
var _spawners: Array[Node]


func _init(zone: Node) -> void:
	_zone = weakref(zone)


func is_wanted(api: MultiplayerAPI) -> bool:
	var zone: Node = _zone.get_ref()
	return zone and (zone.get(&"multiplayer_migration") or not _find_spawners(api).is_empty())


func begin(api: MultiplayerAPI, former_id: int, is_kept: bool) -> void:
	if not api:
		return
	_api = api
	_former_id = former_id
	_known_peers = api.get_peers()
	_spawners = _find_spawners(api)
	var ids := _known_peers + PackedInt32Array([former_id, api.get_unique_id()])
	for index: int in range(_spawners.size() - 1, -1, -1):
		_spawners[index].call(&"_stow", former_id, ids, is_kept)
	api.call(&"clear")
	var root := _tree().root.get_node_or_null(api.get(&"root_path") as NodePath)
	if root:
		_pass_authority(root)


## A peer of the last server's has been authenticated, and the game has heard of it.
func admit(peer: int) -> void:
	if not _api:
		return
	var callback: Callable = _api.get(&"auth_callback")
	var was_blocking := _api.is_blocking_signals()
	_api.set(&"auth_callback", Callable())
	_api.set_block_signals(true)
	_api.multiplayer_peer.peer_connected.emit(peer)
	_api.set_block_signals(was_blocking)
	_api.set(&"auth_callback", callback)


func settle() -> void:
	var api := _api
	_api = null
	if not api:
		return
	for spawner: Variant in _spawners:
		if is_instance_valid(spawner):
			spawner.call(&"_restore")
	_spawners.clear()
	var present := api.get_peers() + PackedInt32Array([1, _former_id])
	var zone: Node = _zone.get_ref()
	if zone:
		zone.emit_signal(&"multiplayer_server_changed", _former_id, api.is_server())
	for peer: int in _known_peers:
		if peer not in present:
			api.peer_disconnected.emit(peer)


func _find_spawners(api: MultiplayerAPI) -> Array[Node]:
	var is_ours := func(spawner: Node) -> bool:
		return spawner.multiplayer.multiplayer_peer == api.multiplayer_peer
	var spawners: Array[Node] = _tree().get_nodes_in_group(SPAWNERS).filter(is_ours)
	spawners.sort_custom(
		func(a: Node, b: Node) -> bool: return a.call(&"_depth") < b.call(&"_depth")
	)
	return spawners


func _pass_authority(node: Node) -> void:
	if node.get_multiplayer_authority() == _former_id:
		node.set_multiplayer_authority(1, false)
	for child: Node in node.get_children(true):
		_pass_authority(child)


func _tree() -> SceneTree:
	return Engine.get_main_loop() as SceneTree
