class_name NetworkScreen
extends CanvasLayer
## Create a zone, join one by its code or an invitation, or pick one that is announced nearby.

const WIDTH := 580.0

var _settings: Settings
var _panel := PanelContainer.new()
var _form: VBoxContainer
var _code: LineEdit
var _password: LineEdit
var _create: Button
var _nearby: VBoxContainer
var _status: Label
var _is_waiting := false
## The last way of joining, to be tried again once a password is typed.
var _retry := Callable()
## Until the player presses something, the focus may jump to a zone that appears.
var _is_untouched := true


func _init(settings: Settings) -> void:
	_settings = settings
	Look.screen(self).add_child(_panel)
	Look.pin(_panel, Vector2(0.0, 0.5), Vector2(56.0, 0.0))
	_form = Look.card(_panel, 0.82, 28.0)
	_form.custom_minimum_size.x = WIDTH
	LanDiscovery.zones_changed.connect(_list_nearby)


func _ready() -> void:
	# The status line says it, where a dialog would stop the game.
	NetLibrary.show_alert = false
	_build()


func _input(event: InputEvent) -> void:
	if event.is_pressed():
		_is_untouched = false
	if _is_waiting and event.is_action_pressed("ui_cancel"):
		NetZone.leave_zone()
		_show_status("", false)


func open() -> void:
	show()
	if NetLibrary.problem:
		_show_status(NetLibrary.problem, false)
	elif not LanDiscovery.start_listening():
		_show_status(
			tr("Zones nearby cannot be listed. Type the host's address and the code."), false
		)
	if _settings.pilot_name:
		_offer_a_way_in()
	else:
		_is_untouched = false
		_form.find_next_valid_focus().grab_focus()
		_list_nearby()


func close() -> void:
	hide()
	_retry = Callable()
	_code.clear()
	_show_status("", false)
	LanDiscovery.stop_listening()


func show_error(code: String) -> void:
	_show_status(NetLibrary.problem if NetLibrary.problem else Errors.sentence(code), false)
	# Whatever the player types or pastes next replaces what was wrong.
	match code:
		NetZone.ERROR_PASSWORD_NEEDED, NetZone.ERROR_WRONG_PASSWORD:
			_password.grab_focus()
			_password.select_all()
		NetZone.ERROR_BAD_INVITATION, NetZone.ERROR_NOT_INVITED:
			_code.grab_focus()
			_code.select_all()


func _build() -> void:
	Look.clear(_form)
	Look.label(_form, tr("Fly together"), 38)
	_field(tr("Your name"), "pilot_name", tr("Pilot")).max_length = NetClient.NAME_MAX_LEN
	_field(tr("Server address"), "address", tr("Empty: play on this network"))
	_add_access_row()
	_add_bots_row()
	_create = Look.button(_labelled(""), tr("Create"), _on_create)
	_form.add_child(HSeparator.new())
	var join_row := _labelled(tr("Code or invitation"))
	_code = LineEdit.new()
	_code.placeholder_text = "0000"
	_code.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	_code.size_flags_stretch_ratio = 2.0
	_code.keep_editing_on_text_submit = true
	_code.text_submitted.connect(_on_join.unbind(1))
	join_row.add_child(_code)
	Look.button(join_row, tr("Join"), _on_join)
	_nearby = Look.list(_form, 132.0)
	_status = Look.label(_form, "", 17)
	_status.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
	_status.custom_minimum_size = Vector2(WIDTH, 52.0)
	var footer := Look.row(_form)
	Look.button(footer, "English" if _is_russian() else "Русский", _on_language).name = "Language"
	Look.button(footer, tr("Quit"), get_tree().quit)


func _labelled(caption: String) -> HBoxContainer:
	var row := Look.row(_form)
	Look.label(row, caption, 18, Look.MUTED).custom_minimum_size.x = 190.0
	return row


func _field(caption: String, setting: String, placeholder: String) -> LineEdit:
	var field := LineEdit.new()
	field.text = _settings.get(setting)
	field.placeholder_text = placeholder
	field.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	field.text_changed.connect(_remember.bind(setting))
	field.text_submitted.connect(_offer_a_way_in.unbind(1))
	_labelled(caption).add_child(field)
	return field


## None of these is saved with the settings.
func _add_access_row() -> void:
	var row := _labelled(tr("Password"))
	_password = LineEdit.new()
	_password.text = NetZone.password
	_password.secret = true
	_password.keep_editing_on_text_submit = true
	_password.placeholder_text = tr("None")
	_password.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	_password.text_changed.connect(func(text: String) -> void: NetZone.password = text)
	_password.text_submitted.connect(_on_password_submitted.unbind(1))
	row.add_child(_password)
	var invited_only := CheckButton.new()
	invited_only.text = tr("Invited only")
	invited_only.button_pressed = NetZone.invited_only
	invited_only.toggled.connect(func(is_on: bool) -> void: NetZone.invited_only = is_on)
	row.add_child(invited_only)
	var direct := CheckButton.new()
	direct.text = tr("Direct")
	direct.tooltip_text = tr("Less delay to players who choose it too. They see your IP address.")
	direct.button_pressed = NetClient.direct_paths
	direct.toggled.connect(func(is_on: bool) -> void: NetClient.direct_paths = is_on)
	row.add_child(direct)


func _add_bots_row() -> void:
	var row := _labelled(tr("Bots"))
	var slider := HSlider.new()
	slider.max_value = Bots.NAMES.size()
	slider.value = _settings.bots
	slider.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	slider.size_flags_vertical = Control.SIZE_SHRINK_CENTER
	row.add_child(slider)
	var count := Look.figure(row, 28.0)
	count.text = str(_settings.bots)
	slider.value_changed.connect(
		func(value: float) -> void:
			count.text = str(int(value))
			_remember(int(value), "bots")
	)
	slider.focus_entered.connect(row.set_modulate.bind(Look.ACCENT))
	slider.focus_exited.connect(row.set_modulate.bind(Color.WHITE))


## Puts the focus where Enter starts the game: on a zone nearby, or else on Create.
func _offer_a_way_in() -> void:
	_is_untouched = _settings.address.strip_edges().is_empty()
	_create.grab_focus()
	_list_nearby()


func _list_nearby() -> void:
	var focused := get_viewport().gui_get_focus_owner()
	var was_on_list := focused != null and focused.get_parent() == _nearby
	var focused_code: String = focused.get_meta("code") if was_on_list else ""
	Look.clear(_nearby)
	if LanDiscovery.zones.is_empty():
		Look.label(_nearby, tr("Looking for zones on this network…"), 17, Look.MUTED)
	if was_on_list:
		_code.grab_focus()
	for zone: Dictionary in LanDiscovery.zones:
		var text := tr("Nearby: zone %s — %s") % [zone.code, zone.host_name]
		if not zone.same_version:
			text += " (%s)" % tr("another version")
		elif zone.get("needs_password", false):
			text += " (%s)" % tr("password")
		var button := Look.button(_nearby, text, _on_nearby.bind(zone))
		button.set_meta("code", zone.code)
		button.alignment = HORIZONTAL_ALIGNMENT_LEFT
		button.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
		button.modulate.a = 1.0 if zone.same_version else 0.6
		if zone.code == focused_code or (_is_untouched and zone.same_version):
			_is_untouched = false
			button.grab_focus()


func _on_create() -> void:
	_wait()
	NetZone.create(Air.new_zone(_settings.bots), _pilot_name(), _settings.address.strip_edges())


func _on_password_submitted() -> void:
	if _retry.is_valid():
		_retry.call()
	else:
		_offer_a_way_in()


func _on_join() -> void:
	_retry = _on_join
	_wait()
	NetZone.join(_code.text, _pilot_name(), _settings.address.strip_edges())


func _on_nearby(zone: Dictionary) -> void:
	_retry = _on_nearby.bind(zone)
	_wait()
	NetZone.join(zone.code, _pilot_name(), "%s:%d" % [zone.address, zone.port])


func _on_language() -> void:
	_remember("en" if _is_russian() else "ru", "language")
	TranslationServer.set_locale(_settings.language)
	_build()
	_list_nearby()
	(_form.find_child("Language", true, false) as Button).grab_focus()


func _wait() -> void:
	_show_status(tr("Connecting… Esc cancels."), true)


func _show_status(text: String, is_waiting: bool) -> void:
	_is_waiting = is_waiting
	_status.text = text
	_status.add_theme_color_override("font_color", Look.MUTED if is_waiting else Look.BAD)


func _remember(value: Variant, setting: String) -> void:
	_settings.set(setting, value)
	_settings.save()


func _pilot_name() -> String:
	return _settings.pilot_name if _settings.pilot_name.strip_edges() else tr("Pilot")


func _is_russian() -> bool:
	return _settings.language == "ru"
