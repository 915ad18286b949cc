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


func _notification(what):
	if what == NOTIFICATION_SCENE_INSTANTIATED and Engine.get_meta("spawners") == "ours":
		$Spawner.set_script(preload("res://addons/deltaplan_net/net_spawner.gd"))


func _ready():
	readied += 1
	$Spawner.spawn_function = _make_item


func _process(_delta):
	if not is_queued_for_deletion() and $Input.is_multiplayer_authority():
		steps += 1


func _make_item(data):
	var item = Node.new()
	item.name = data
	return item
