extends Node2D
## Each player steers a name with the arrows.

const SPEED := 240.0

var others: Dictionary[String, Node2D] = {}

@onready var lobby: NetLobby = $NetLobby
@onready var me := add_player("You")


func _ready() -> void:
	NetPilots.pilot_appeared.connect(_on_pilot_appeared)
	NetPilots.pilot_lost.connect(_on_pilot_lost)


func _process(delta: float) -> void:
	var way := Input.get_vector("ui_left", "ui_right", "ui_up", "ui_down")
	var velocity := Vector2.ZERO if lobby.is_open else way * SPEED
	me.position += velocity * delta
	NetPilots.set_local_state_2d(me, velocity)


func add_player(player_name: String) -> Node2D:
	var player := Node2D.new()
	var label := Label.new()
	label.text = player_name
	player.add_child(label)
	player.position = Vector2(randf_range(50, 450), randf_range(80, 300))
	add_child(player)
	return player


func _on_pilot_appeared(id: String, _is_bot: bool) -> void:
	others[id] = add_player(NetPilots.sample(id).name)
	NetPilots.follow(id, others[id])


func _on_pilot_lost(id: String) -> void:
	others[id].queue_free()
	others.erase(id)
