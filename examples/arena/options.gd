extends VBoxContainer
## Arena's part of the lobby: a colour, and how many computers play. The arguments `--name=`,
## `--server=` and `--on-worker` set the lobby up.

const Rules := preload("res://rules.gd")

@onready var color: OptionButton = $Color
@onready var computers: SpinBox = $Computers


func _ready() -> void:
	# A child is ready before its parent, so the lobby has yet to read these.
	var lobby: NetLobby = get_parent()
	var settings: Dictionary[String, String] = {
		"--name": "player_name", "--server": "server_address"
	}
	for argument: String in OS.get_cmdline_user_args():
		if settings.has(argument.get_slice("=", 0)):
			lobby.set(settings[argument.get_slice("=", 0)], argument.substr(argument.find("=") + 1))
	lobby.is_on_worker = "--on-worker" in OS.get_cmdline_user_args()
	lobby.started.connect(_ask_for_slot)
	lobby.entry_extras.pressed.connect(NetMatch.play_offline.bind("arena"))
	NetMatch.finished.connect(func(_result: Dictionary) -> void: lobby.is_open = true)
	color.add_item("Any color")
	for choice: String in Rules.COLORS:
		color.add_item(choice.capitalize())
	color.item_selected.connect(_choose)
	computers.value_changed.connect(_set_computers)
	_set_computers(computers.value)


func _process(_delta: float) -> void:
	color.visible = NetMatch.phase == "lobby"
	computers.visible = color.visible and NetZone.is_leader()


func _choose(index: int) -> void:
	NetMatch.set_choice(Rules.COLORS[index - 1] if index > 0 else "")


func _set_computers(count: float) -> void:
	NetMatch.computer_count = int(count)


## Whoever comes in the middle of a match asks for a slot at once.
func _ask_for_slot() -> void:
	if NetMatch.phase == "running" and NetMatch.slot < 0:
		NetMatch.set_ready(true)
