class_name MenuScreen
extends Control
## Create a zone, join one by code, invitation or LAN list, play alone, or pick a replay.

signal replay_chosen(file: PackedByteArray)

const SETTINGS := "user://settings.cfg"
const SETTINGS_FORMAT := 1
const SOLO_WAVES := 25

var player_name: LineEdit
var server: LineEdit
var code: LineEdit
var password: LineEdit
var invited_only := CheckButton.new()

var _nearby: Control
var _status: Label


func _init() -> void:
	var settings := ConfigFile.new()
	settings.load(SETTINGS)
	var card := Look.dialog(self, 800.0)
	var title := Look.row(card)
	title.alignment = BoxContainer.ALIGNMENT_CENTER
	for kind in Catalog.DRAWN:
		Look.icon(title, kind, 44.0)
	title.move_child(Look.caption(title, "  G E M S  ", 56, Look.ACCENT), 3)
	Look.heading(card, "Place five. Keep one. Build a maze of the rest.", 17, Look.MUTED)
	var halves := Look.row(card)
	halves.add_theme_constant_override("separation", 32)
	_add_ways_in(Look.column(halves, 10), settings)
	_add_lists(Look.column(halves))
	_status = Look.heading(card, "", 16)
	LanDiscovery.zones_changed.connect(_list_nearby)
	NetZone.zone_error.connect(_on_zone_error)


func _ready() -> void:
	player_name.grab_focus()
	if not LanDiscovery.start_listening():
		show_problem("Games nearby can't be listed. Type the host's address and the code.")
	_list_nearby()


func _exit_tree() -> void:
	LanDiscovery.stop_listening()


func show_problem(text: String) -> void:
	_status.text = NetLibrary.problem if NetLibrary.problem else text
	_status.modulate = Look.BAD


func create() -> void:
	_prepare()
	NetZone.create({}, _name(), server.text.strip_edges())


func join() -> void:
	_prepare()
	NetZone.join(code.text, _name(), server.text.strip_edges())


func _add_ways_in(column: Control, settings: ConfigFile) -> void:
	var remembered := func(key: String) -> String:
		return Launch.value(key, str(settings.get_value("player", key, "")))
	Look.label(column, "Your name", 14, Look.MUTED)
	player_name = _field(column, "Player", remembered.call("name"))
	player_name.max_length = NetClient.NAME_MAX_LEN
	Look.label(column, "Server", 14, Look.MUTED)
	server = _field(column, "Empty: play on this network", remembered.call("server"))
	var access := Look.row(column)
	password = _field(access, "Password, if any", "")
	password.secret = true
	invited_only.text = "Invited only"
	access.add_child(invited_only)
	Look.button(column, "Create a game", create, true).custom_minimum_size.y = 44.0
	var by_code := Look.row(column)
	code = _field(by_code, "Code or invitation", "")
	code.size_flags_stretch_ratio = 2.5
	code.select_all_on_focus = true
	code.text_submitted.connect(join.unbind(1))
	Look.button(by_code, "Join", join)
	Look.button(column, "Play alone, offline", _play_alone)
	Look.button(column, "Quit", func() -> void: get_tree().quit())


func _add_lists(column: Control) -> void:
	Look.label(column, "Nearby", 14, Look.MUTED)
	_nearby = Look.list(column, 100.0)
	Look.label(column, "Replays", 14, Look.MUTED)
	var replays := Look.list(column, 100.0)
	for title in Shelf.titles():
		_entry(replays, title, func() -> void: replay_chosen.emit(Shelf.read(title)))
	if replays.get_child_count() == 0:
		Look.paragraph(replays, "Your last matches will be here.")


func _field(parent: Control, placeholder: String, text: String) -> LineEdit:
	var field: LineEdit = Look.add(parent, LineEdit.new())
	field.placeholder_text = placeholder
	field.text = text
	return field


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
	_prepare()
	NetZone.join(zone.code, _name(), "%s:%d" % [zone.address, zone.port])


func _play_alone() -> void:
	NetZone.leave_zone()
	if not NetMatch.play_offline(CoopRules.NAME, {"waves": SOLO_WAVES}):
		show_problem("The match could not start.")


func _prepare() -> void:
	var settings := ConfigFile.new()
	settings.set_value("file", "format", SETTINGS_FORMAT)
	settings.set_value("player", "name", player_name.text)
	settings.set_value("player", "server", server.text)
	settings.save(SETTINGS)
	NetZone.password = password.text
	NetZone.invited_only = invited_only.button_pressed
	_status.text = "Connecting…"
	_status.modulate = Look.MUTED


func _name() -> String:
	return player_name.text if player_name.text.strip_edges() else player_name.placeholder_text


func _on_zone_error(error: String, text: String) -> void:
	show_problem(Words.of_zone_error(error, text))
	if error in [NetZone.ERROR_PASSWORD_NEEDED, NetZone.ERROR_WRONG_PASSWORD]:
		password.grab_focus()
		password.select_all()
