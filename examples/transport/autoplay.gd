extends Node
## Plays the example through its own buttons. With an invitation as its argument it joins.

const Game := preload("res://main.gd")

var _status := ""

@onready var game: Game = $Main


func _ready() -> void:
	game.invitation.text = " ".join(OS.get_cmdline_user_args())
	var button: Button = game.get_node("%Join" if game.invitation.text else "%Create")
	button.pressed.emit()


func _process(_delta: float) -> void:
	if game.status.text != _status:
		_status = game.status.text
		print(_status)
