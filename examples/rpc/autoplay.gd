extends Node
## Plays the example through its own buttons and keys, until its player has a coin. With a code as
## its argument it joins.

const Game := preload("res://main.gd")
const Player := preload("res://player.gd")

var _shown := ""

@onready var game: Game = $Main


func _ready() -> void:
	game.code.text = " ".join(OS.get_cmdline_user_args())
	var button: Button = game.get_node("%Join" if game.code.text else "%Create")
	button.pressed.emit()


func _process(_delta: float) -> void:
	var me: Player = game.players.get_node_or_null(str(multiplayer.get_unique_id()))
	var way := (
		me.position.direction_to(game.coin.position) if me and me.coins == 0 else Vector2.ZERO
	)
	Input.action_press("ui_right", maxf(way.x, 0))
	Input.action_press("ui_left", maxf(-way.x, 0))
	Input.action_press("ui_down", maxf(way.y, 0))
	Input.action_press("ui_up", maxf(-way.y, 0))
	var scorers := game.players.get_children().filter(func(it: Player) -> bool: return it.coins > 0)
	var counts := [scorers.size(), game.players.get_child_count()]
	var shown := (
		"code: %s; %d of %d have a coin; %s" % ([game.code.text] + counts + [game.status.text])
	)
	if shown != _shown and NetZone.in_zone:
		_shown = shown
		print(shown)
