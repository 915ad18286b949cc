extends Node2D
## A game written for ENet, moved to a zone. Start it three times, create a zone in one game, join
## by its code in the others, collect some coins, and then close the first.

const PlayerScene := preload("res://player.tscn")
const Player := preload("res://player.gd")

@onready var code: LineEdit = %Code
@onready var status: Label = %Status
@onready var players: Node2D = %Players
@onready var coin: Node2D = %Coin


func _ready() -> void:
	multiplayer.peer_connected.connect(_add_player)
	multiplayer.peer_disconnected.connect(_remove_player)
	multiplayer.server_disconnected.connect(_tell.bind("The zone is gone"))
	NetZone.zone_entered.connect(func(zone_code: String) -> void: code.text = zone_code)
	NetZone.zone_error.connect(func(_code: String, text: String) -> void: _tell(text))
	NetZone.multiplayer_server_changed.connect(_on_server_changed)


func _physics_process(_delta: float) -> void:
	if not NetZone.in_zone or not multiplayer.is_server():
		return
	for player: Player in players.get_children():
		if player.position.distance_to(coin.position) < 24.0:
			player.coins += 1
			coin.position = Vector2(randf_range(40, 600), randf_range(100, 440))
			_announce.rpc(player.name.to_int())


func create() -> void:
	if not NetZone.in_zone and NetZone.create({}, "Host"):
		multiplayer.multiplayer_peer = NetZone.get_multiplayer_peer()
		_add_player(1)


func join() -> void:
	if not NetZone.in_zone and NetZone.join(code.text, "Guest"):
		multiplayer.multiplayer_peer = NetZone.get_multiplayer_peer()


func _add_player(id: int) -> void:
	if multiplayer.is_server():
		var player := PlayerScene.instantiate()
		player.name = str(id)
		players.add_child(player)


func _remove_player(id: int) -> void:
	if multiplayer.is_server():
		players.get_node(str(id)).queue_free()


@rpc("authority", "call_local", "reliable")
func _announce(id: int) -> void:
	_tell("Pilot %s has the coin" % NetZone.pilot_id_of(id))


func _on_server_changed(_former_id: int, _is_me: bool) -> void:
	var leader := NetZone.leader_id
	_tell("Pilot %s is peer %d now" % [leader, NetZone.multiplayer_id_of(leader)])


func _tell(text: String) -> void:
	status.text = text
