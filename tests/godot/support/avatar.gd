extends Node
## A player's node as Godot's tutorials build it. The server has the node, and its player the input.

var player = 1:
	set(id):
		player = id
		$Input.set_multiplayer_authority(id)
## The server's, sent when it changes.
var health = 100
## The player's, sent in each frame.
var steps = 0
var readied = 0
var entered_as = 0
var has_kept_its_id = true
## It can be read only in the tree.
var siblings:
	get:
		return get_tree().root.get_node(get_path()).get_parent().get_child_count()


func _notification(what):
	if what == NOTIFICATION_SCENE_INSTANTIATED and Engine.get_meta("spawners") == "ours":
		$Spawner.set_script(preload("res://addons/deltaplan_net/net_spawner.gd"))


func _ready():
	readied += 1
	ready.connect(func(): readied += int(get_meta("was_ready", false)))
	ready.connect(set_meta.bind("was_ready", true))
	if player == multiplayer.get_unique_id():
		$Camera.make_current()
	$Spawner.spawn_function = _make_item


func _enter_tree():
	entered_as = multiplayer.get_unique_id()


func _exit_tree():
	var peer = multiplayer.multiplayer_peer
	if peer and peer.get_connection_status() == MultiplayerPeer.CONNECTION_CONNECTED:
		has_kept_its_id = has_kept_its_id and entered_as == peer.get_unique_id()


func _process(_delta):
	if not is_queued_for_deletion() and $Input.is_multiplayer_authority():
		steps += 1


func _make_item(data):
	var item = Node.new()
	item.name = data
	return item
