extends VBoxContainer
## Gets a zone's players from one match to the next. Escape leaves a match.

const Rules := preload("res://rules.gd")

@onready var roster: Label = $Roster
@onready var color: OptionButton = $Color
@onready var computers: SpinBox = $Computers
@onready var is_ready: CheckButton = $Ready


func _ready() -> void:
	color.add_item("Any color")
	for choice: String in Rules.COLORS:
		color.add_item(choice.capitalize())
	color.item_selected.connect(_choose)
	computers.value_changed.connect(
		func(count: float) -> void: NetMatch.computer_count = int(count)
	)
	NetMatch.computer_count = int(computers.value)
	is_ready.toggled.connect(NetMatch.set_ready)
	$Start.pressed.connect(NetMatch.start_now)
	$Again.pressed.connect(open)
	$Leave.pressed.connect(_leave)
	NetMatch.phase_changed.connect(_on_phase_changed)


func _process(_delta: float) -> void:
	var is_lobby := NetMatch.phase == "lobby"
	var is_over := NetMatch.phase in ["none", "finished", "aborted"]
	visible = NetZone.in_zone and (is_lobby or is_over)
	if visible:
		roster.text = "\n".join(_roster_lines()) if is_lobby else "Zone " + NetZone.code
		color.visible = is_lobby
		is_ready.visible = is_lobby
		computers.visible = is_lobby and NetZone.is_leader()
		$Start.visible = computers.visible
		$Again.visible = is_over and NetZone.is_leader()


func _unhandled_key_input(event: InputEvent) -> void:
	if event.is_action_pressed("ui_cancel"):
		_leave()


func open() -> void:
	NetMatch.open("arena", {}, "--on-worker" in OS.get_cmdline_user_args())


func _roster_lines() -> PackedStringArray:
	var lines := PackedStringArray(
		["Zone " + NetZone.code, "WASD flies, and the mouse shoots.", ""]
	)
	for player: Dictionary in NetMatch.players:
		lines.append(
			"%s  %s  %s" % [player.name, player.choice, "ready" if player.is_ready else ""]
		)
	return lines


func _choose(index: int) -> void:
	NetMatch.set_choice(Rules.COLORS[index - 1] if index > 0 else "")


## Whoever comes in the middle of a match asks for a slot at once.
func _on_phase_changed(phase: String) -> void:
	if phase == "running" and NetMatch.slot < 0:
		NetMatch.set_ready(true)
	elif phase == "lobby":
		is_ready.set_pressed_no_signal(false)
		NetMatch.set_ready(false)


func _leave() -> void:
	if NetZone.in_zone:
		NetZone.leave_zone()
	elif NetMatch.phase == "running":
		NetMatch.abort()
