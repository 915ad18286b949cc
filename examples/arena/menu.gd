extends VBoxContainer
## Gets the player into a zone, or into a match against the computer. The arguments `--name=` and
## `--server=` fill the fields, and so does the page that has served the game.

signal created

@onready var player_name: LineEdit = $PlayerName
@onready var server: LineEdit = $Server
@onready var code: LineEdit = $Code
@onready var notice: Label = $Notice


func _ready() -> void:
	if OS.has_feature("web"):
		var page := JavaScriptBridge.get_interface("location")
		server.text = "%s://%s" % ["wss" if page.protocol == "https:" else "ws", page.host]
	var fields: Dictionary[String, LineEdit] = {"--name": player_name, "--server": server}
	for argument: String in OS.get_cmdline_user_args():
		if fields.has(argument.get_slice("=", 0)):
			fields[argument.get_slice("=", 0)].text = argument.substr(argument.find("=") + 1)
	code.text = NetZone.page_invitation
	$Create.pressed.connect(_create)
	$Join.pressed.connect(func() -> void: NetZone.join(code.text, player_name.text, server.text))
	$Offline.pressed.connect(NetMatch.play_offline.bind("arena"))
	NetZone.zone_error.connect(func(_code: String, text: String) -> void: notice.text = text)


func _process(_delta: float) -> void:
	visible = not NetZone.in_zone and NetMatch.phase in ["none", "finished", "aborted"]


func _create() -> void:
	if NetZone.create({}, player_name.text, server.text) and (await NetZone.wait_for_entry()).ok:
		created.emit()
