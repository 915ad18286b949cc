extends VBoxContainer
## Gets the players into one zone, or lets them share this screen.

const Board := preload("res://board.gd")

@onready var player_name: LineEdit = $PlayerName
@onready var code: LineEdit = $Code
@onready var notice: Label = $Notice
@onready var board: Board = $"../Board"


func _ready() -> void:
	NetMatch.add_rules(preload("res://rules.gd"))
	$Create.pressed.connect(func() -> void: NetZone.create({}, player_name.text))
	$Join.pressed.connect(func() -> void: NetZone.join(code.text, player_name.text))
	$Offline.pressed.connect(_on_offline_pressed)
	NetZone.zone_error.connect(func(_code: String, text: String) -> void: notice.text = text)
	NetZone.zone_entered.connect(_on_zone_entered)


func _on_offline_pressed() -> void:
	NetZone.leave_zone()
	notice.text = ""
	board.play()


func _on_zone_entered(zone_code: String) -> void:
	notice.text = "Zone " + zone_code
	board.play()
