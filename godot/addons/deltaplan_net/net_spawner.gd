class_name NetSpawner
extends MultiplayerSpawner
## A [MultiplayerSpawner] whose nodes outlive peer 1. Use it in place of each of the game's own.
##
## When the zone's lead moves, the successor becomes peer 1, and every game keeps its spawned nodes
## as they stand. Where they hold the successor's former id, in a name, an authority, an int
## variable or the data of [method MultiplayerSpawner.spawn], that becomes 1. A node that is named
## after the last peer 1 as its siblings are after their peers is freed.

## Marks a recipe that is sent in place of the game's data. Its value is the node's name.
const _NAME: String = "deltaplan_net/name"
## How long a node waits for a spawner's authority other than peer 1 to spawn it again, in seconds.
const _PATIENCE_S: float = 10.0

## What the game has given as [member MultiplayerSpawner.spawn_function].
var _game_function: Callable
## How each spawned node was made: from "data", or from the "scene" with that index.
var _recipes: Dictionary[Node, Dictionary] = {}
## The nodes that are out of the tree for a handover, each with its recipe, by name.
var _stowed: Dictionary[String, Array] = {}


# The usual callbacks would be lost to a script that extends this one.
func _notification(what: int) -> void:
	if what == NOTIFICATION_ENTER_TREE:
		add_to_group(&"_net_spawners")
		if not spawned.is_connected(_on_spawned):
			spawned.connect(_on_spawned)
		if _stowed:
			_restore.call_deferred()
	if what in [NOTIFICATION_ENTER_TREE, NOTIFICATION_READY]:
		_wrap()
	elif what == NOTIFICATION_PREDELETE:
		for entry: Array in _stowed.values():
			if is_instance_valid(entry[0]):
				entry[0].queue_free()


func _set(property: StringName, value: Variant) -> bool:
	if property != &"spawn_function" or value is not Callable:
		return false
	_wrap()
	_game_function = value
	return true


func _get(property: StringName) -> Variant:
	if property == &"spawn_function" and get_spawn_function() == _make:
		return _game_function
	return null


## Only a spawn function can hand the engine a node that exists already.
func _wrap() -> void:
	if get_spawn_function() != _make:
		_game_function = get_spawn_function()
		set_spawn_function(_make)


func _make(data: Variant) -> Node:
	var recipe: Dictionary = data if data is Dictionary and _NAME in data else {"data": data}
	var node := _unstow(recipe)
	if not node and "scene" in recipe:
		node = (load(get_spawnable_scene(recipe.scene)) as PackedScene).instantiate()
	elif not node and _game_function.is_valid():
		node = _game_function.call(recipe.get("data"))
	elif not node:
		push_error("%s: a custom spawn needs a spawn_function" % get_path())
	if node:
		_remember(node, recipe.duplicate(true))
	return node


func _unstow(recipe: Dictionary) -> Node:
	var entry: Array = _stowed.get(recipe.get(_NAME, ""), [])
	if entry.is_empty() or entry[1] != recipe or not is_instance_valid(entry[0]):
		return null
	_stowed.erase(recipe[_NAME])
	# The game has heard of this node before.
	if not is_multiplayer_authority():
		multiplayer.multiplayer_peer.call(&"hush", self)
	return entry[0]


func _remember(node: Node, recipe: Dictionary) -> void:
	_recipes[node] = recipe
	node.tree_exiting.connect(func() -> void: _recipes.erase(node), CONNECT_ONE_SHOT)


func _on_spawned(node: Node) -> void:
	if node in _recipes:
		return
	if _scene_of(node) >= 0:
		_remember(node, {"scene": _scene_of(node)})
	else:
		push_warning("%s won't outlive peer 1: set spawn_function by _ready" % node.get_path())
		_wrap()


func _scene_of(node: Node) -> int:
	for index: int in get_spawnable_scene_count():
		if get_spawnable_scene(index) == node.scene_file_path:
			return index
	return -1


func _depth() -> int:
	var parent := get_node_or_null(spawn_path)
	return parent.get_path().get_name_count() if parent else 0


## Takes the spawned nodes out of the tree, where the engine would free them. `ids` are all peers'.
func _stow(former_id: int, ids: PackedInt32Array, is_kept: bool) -> void:
	_wrap()
	var parent := get_node_or_null(spawn_path)
	if not parent or (not is_kept and get_multiplayer_authority() != 1):
		return
	var lost_names: Array[String] = []
	for node: Node in parent.get_children():
		var recipe: Dictionary = _recipes.get(node, {})
		if (
			not recipe
			and _was_source(former_id, is_kept)
			and not node.owner
			and _scene_of(node) >= 0
		):
			recipe = {"scene": _scene_of(node)}
		if recipe and not node.is_queued_for_deletion():
			parent.remove_child(node)
			_stowed[String(node.name)] = [node, recipe]
			lost_names.append_array(_names_of_server(node.name, ids))
	if not is_kept:
		_discard(_stowed.keys())
	elif former_id != 1:
		_discard(lost_names)
	var entries := _stowed.values()
	_stowed.clear()
	for entry: Array in entries:
		if is_instance_valid(entry[0]):
			var node: Node = entry[0]
			node.name = node.name.replace(str(former_id), "1")
			_renumber_node(node, former_id)
			var recipe: Dictionary = _renumber(entry[1], former_id)
			_stowed[String(node.name)] = [node, recipe.merged({_NAME: String(node.name)}, true)]


## Whether this game has spawned the nodes. Its id is already the one after the handover.
func _was_source(former_id: int, is_kept: bool) -> bool:
	var old_id := former_id if multiplayer.is_server() else multiplayer.get_unique_id()
	return get_multiplayer_authority() == old_id or not is_kept


## What a node with that name would be called if it were peer 1's and not a guest's.
func _names_of_server(node_name: String, ids: PackedInt32Array) -> Array[String]:
	var names: Array[String] = []
	for id: int in ids:
		if id != 1 and str(id) in node_name:
			names.append(node_name.replace(str(id), "1"))
	return names


func _renumber_node(node: Node, former_id: int) -> void:
	if node.get_multiplayer_authority() == former_id:
		node.set_multiplayer_authority(1, false)
	for property: Dictionary in node.get_property_list() if node.get_script() else []:
		if (
			property.usage & PROPERTY_USAGE_SCRIPT_VARIABLE
			and property.type in [TYPE_NIL, TYPE_INT]
		):
			if is_same(node.get(property.name), former_id):
				node.set(property.name, 1)
	for child: Node in node.get_children(true):
		_renumber_node(child, former_id)


func _renumber(value: Variant, former_id: int) -> Variant:
	if value is Array:
		var items: Array = value.duplicate()
		for index: int in items.size():
			items[index] = _renumber(items[index], former_id)
		return items
	if value is Dictionary:
		var entries: Dictionary = value.duplicate()
		for key: Variant in entries:
			entries[key] = _renumber(entries[key], former_id)
		return entries
	if value is String:
		return value.replace(str(former_id), "1")
	return 1 if is_same(value, former_id) else value


## The engine knows its peers again, and all that peer 1 has spawned again has come.
func _restore() -> void:
	if not _stowed or not is_inside_tree():
		return
	if multiplayer.has_multiplayer_peer() and is_multiplayer_authority():
		for entry: Array in _stowed.values():
			var node: Node = spawn(entry[1]) if is_instance_valid(entry[0]) else null
			# The engine sends a spawn when the node is ready, which it says only once.
			if node:
				node.ready.emit()
	elif get_multiplayer_authority() != 1:
		get_tree().create_timer(_PATIENCE_S).timeout.connect(_discard.bind(_stowed.keys()))
		return
	_discard(_stowed.keys())


func _discard(names: Array) -> void:
	for node_name: String in names:
		var entry: Array = _stowed.get(node_name, [null])
		_stowed.erase(node_name)
		if is_instance_valid(entry[0]):
			entry[0].queue_free()
			despawned.emit(entry[0])
