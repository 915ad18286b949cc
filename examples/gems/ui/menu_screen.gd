class_name MenuScreen
extends Dialog
## Create a zone, join one by code, invitation or a list, play ranked or alone, or pick a replay.

signal replay_chosen(file: PackedByteArray)
signal ranked_chosen
## The game is about to create a zone, or else to join one.
signal entering(is_new: bool)

const SOLO_WAVES := 25

var player_name: LineEdit
var server: LineEdit
var code: LineEdit
var password: LineEdit
var invited_only := CheckButton.new()

var _nearby: Control
var _status: Label


func _init() -> void:
	super(800.0)
	_add_title()
	var halves := Look.halves(body)
	_add_ways_in(Look.column(halves))
	_add_lists(Look.column(halves))
	_status = Look.heading(footer, "", 16)
	_status.hide()
	NetZone.zone_error.connect(_on_zone_error)
	NetMatch.match_error.connect(_on_match_error)


func _ready() -> void:
	Display.focus(player_name)
	if NetLibrary.can_use_lan:
		LanDiscovery.zones_changed.connect(_list_nearby)
		if not LanDiscovery.start_listening():
			show_problem("Games nearby can't be listed. Type the host's address and the code.")
		_list_nearby()


func _exit_tree() -> void:
	LanDiscovery.stop_listening()


func show_problem(text: String) -> void:
	_show_status(NetLibrary.problem if NetLibrary.problem else text, Look.BAD)


func create() -> void:
	_prepare(true)
	NetZone.create({}, _name(), _server())


func join() -> void:
	_prepare(false)
	NetZone.join(code.text, _name(), _server())


## The player is this device's guest at the server.
func play_ranked() -> void:
	_remember()
	if _server().is_empty():
		show_problem("Ranked duels need a server. Type its address.")
	elif NetMatch.set_player(_server(), _name()):
		ranked_chosen.emit()


## Joins with no question asked. If that fails, the button can try again.
func accept(invitation: String) -> void:
	code.text = invitation
	player_name.text = _name()
	_prepare(false)
	NetZone.join(invitation, _name())


func _add_title() -> void:
	var title := Look.row(body)
	title.alignment = BoxContainer.ALIGNMENT_CENTER
	var icons: Array[Control] = []
	for kind in Catalog.DRAWN:
		icons.append(Look.icon(title, kind, 0.0))
	title.move_child(Look.caption(title, " G E M S ", 60, Look.ACCENT), 3)
	var motto := Look.heading(
		body, "Place five. Keep one. Build a maze of the rest.", 17, Look.MUTED
	)
	var adapt := func() -> void:
		motto.visible = not Display.is_small or Display.is_upright()
		for icon in icons:
			icon.custom_minimum_size = Vector2.ONE * (20.0 if Display.is_small else 44.0)
	Display.follow(title, adapt)


func _add_ways_in(column: Control) -> void:
	var remembered := func(key: String) -> String: return str(Settings.read("player", key))
	var made_up := "%s %d" % [Catalog.DRAWN.pick_random(), randi_range(10, 99)]
	var name_text := Launch.value("name", remembered.call("name"))
	player_name = add_field(_titled_row(column, "Name"), made_up, name_text)
	player_name.max_length = NetClient.NAME_MAX_LEN
	var hint := "Empty: this network" if NetLibrary.can_host else _home_server()
	var address: String = _home_server() if _home_server() else remembered.call("server")
	server = add_field(_titled_row(column, "Server"), hint, address)
	server.virtual_keyboard_type = LineEdit.KEYBOARD_TYPE_URL
	var access := Look.row(column)
	password = add_field(access, "Password, if any")
	password.secret = true
	password.virtual_keyboard_type = LineEdit.KEYBOARD_TYPE_PASSWORD
	invited_only.text = "Invited only"
	Look.target(access, invited_only).size_flags_horizontal = SIZE_FILL
	var new_game := Look.row(column)
	Look.button(new_game, "Create a game", create, true).size_flags_stretch_ratio = 2.5
	Look.button(new_game, "Ranked", play_ranked)
	var by_code := Look.row(column)
	code = add_field(by_code, "Code or invitation")
	code.size_flags_stretch_ratio = 2.5
	code.select_all_on_focus = true
	code.text_submitted.connect(join.unbind(1))
	Look.button(by_code, "Join", join)
	Look.button(column, "Public games", _list_public)


func _add_lists(column: Control) -> void:
	var row := Look.row(column)
	Look.button(row, "Play alone, offline", _play_alone).size_flags_stretch_ratio = 2.5
	# A page has no use for it, and would only freeze.
	if NetLibrary.can_host:
		Look.button(row, "Quit", func() -> void: get_tree().quit())
	if NetLibrary.can_use_lan:
		Look.label(column, "Nearby", 14, Look.MUTED)
		_nearby = Look.list(column, 1.6 * Look.TARGET)
	Look.label(column, "Replays", 14, Look.MUTED)
	var replays := Look.list(column, 2.8 * Look.TARGET)
	for title in Shelf.titles():
		_entry(replays, title, func() -> void: replay_chosen.emit(Shelf.read(title)))
	if replays.get_child_count() == 0:
		Look.paragraph(replays, "Your last matches will be here.")


func _titled_row(column: Control, title: String) -> Control:
	var row := Look.row(column)
	Look.caption(row, title, 14, Look.MUTED).custom_minimum_size.x = 50.0
	return row


func _entry(list: Control, text: String, pressed: Callable) -> Button:
	var button := Look.button(list, text, pressed)
	button.alignment = HORIZONTAL_ALIGNMENT_LEFT
	button.text_overrun_behavior = TextServer.OVERRUN_TRIM_ELLIPSIS
	return button


func _list_nearby() -> void:
	Look.clear(_nearby)
	for zone: Dictionary in LanDiscovery.zones:
		var text := "%s · %s" % [zone.code, zone.host_name]
		if zone.get("needs_password", false):
			text += " · password"
		_entry(_nearby, text, _join_nearby.bind(zone)).disabled = not zone.same_version
	if LanDiscovery.zones.is_empty():
		Look.paragraph(_nearby, "Looking for games on this network…")


func _join_nearby(zone: Dictionary) -> void:
	_prepare(false)
	NetZone.join(zone.code, _name(), "%s:%d" % [zone.address, zone.port])


func _list_public() -> void:
	if _server().is_empty():
		show_problem("Public games are on a server. Type its address.")
		return
	_status.hide()
	var games := PublicGames.new(_server())
	games.chosen.connect(_join_public)
	add_child(games)


## The code stays in its field, so that Join can try again with a password.
func _join_public(zone: Dictionary) -> void:
	code.text = zone.code
	join()


func _play_alone() -> void:
	NetZone.leave_zone()
	if not NetMatch.play_offline(CoopRules.NAME, {"waves": SOLO_WAVES}):
		show_problem("The match could not start.")


func _remember() -> void:
	Settings.write("player", {"name": player_name.text, "server": server.text})


func _prepare(is_new: bool) -> void:
	_remember()
	NetZone.password = password.text
	NetZone.invited_only = invited_only.button_pressed
	_show_status("Connecting…", Look.MUTED)
	entering.emit(is_new)


func _show_status(text: String, color: Color) -> void:
	_status.text = text
	_status.modulate = color
	_status.show()


func _home_server() -> String:
	return Launch.value("server", Launch.page_server())


## An empty one means this game's own, where it can have one.
func _server() -> String:
	var typed := server.text.strip_edges()
	return typed if typed or NetLibrary.can_host else _home_server()


func _name() -> String:
	return player_name.text if player_name.text.strip_edges() else player_name.placeholder_text


func _on_zone_error(error: String, text: String) -> void:
	show_problem(Words.of_zone_error(error, text))
	if error in [NetZone.ERROR_PASSWORD_NEEDED, NetZone.ERROR_WRONG_PASSWORD]:
		Display.focus(password)
		password.select_all()


func _on_match_error(_error: String, text: String) -> void:
	show_problem(Words.sentence(text))
