class_name FlightScreen
extends CanvasLayer
## The player's keys inside a zone, and the one dialog that may be open over the flight.

var _flight: Flight
var _race: Race
var _calls: Calls
var _notices: Notices
var _settings: Settings
var _phrases := PhraseList.new()
var _screen := Look.screen(self)
var _hud: Hud
var _dialog: PanelContainer


func _init(flight: Flight, race: Race, calls: Calls, notices: Notices, settings: Settings) -> void:
	_flight = flight
	_race = race
	_calls = calls
	_notices = notices
	_settings = settings
	_hud = Hud.new(flight, race, calls)
	_screen.add_child(_hud)
	_screen.add_child(_phrases)
	Look.pin(_phrases, Vector2.ONE, Vector2(20.0, Radar.RADIUS * 2.0 + 32.0))
	race.lined_up.connect(_close)
	race.called_off.connect(notices.post.bind(tr("The race is off.")))
	calls.said.connect(_on_said)
	calls.marked.connect(_on_marked)
	calls.refused.connect(notices.post)
	flight.tow_lost.connect(notices.post.bind(tr("They are no longer flying. The wing is yours.")))


func _ready() -> void:
	if NetZone.peers.size() == 1:
		_open(ZoneMenu.new(_flight, _race))


func _process(_delta: float) -> void:
	if _dialog == null and _flight.player.glider.is_down():
		_open(Summary.new(_flight), Vector2(0.5, 0.0))
	# The arrows belong to an open dialog; the wing flies on straight meanwhile.
	var stick := Vector2(
		Input.get_axis("bank_left", "bank_right"), Input.get_axis("slower", "faster")
	)
	_flight.stick = Vector2.ZERO if _dialog else stick
	_hud.dialog = _dialog
	if _dialog:
		# A wide dialog steps aside for the standings.
		var shift := maxf(_hud.board_edge() + 10.0 - (_screen.size.x - _dialog.size.x) / 2.0, 0.0)
		_dialog.offset_left = shift
		_dialog.offset_right = shift


func _unhandled_input(event: InputEvent) -> void:
	if event.is_action_pressed("catch_up"):
		if _dialog is CatchUpList:
			_close()
		else:
			_open(CatchUpList.new(_flight, _race))
	elif event.is_action_pressed("ui_cancel"):
		if _phrases.visible:
			_phrases.hide()
		elif _dialog and _dialog is not Summary:
			_close()
		elif _flight.tow_target:
			_flight.cancel_tow()
		else:
			_open(ZoneMenu.new(_flight, _race))
	elif event.is_action_pressed("race"):
		_race.call_or_join()
	elif event.is_action_pressed("decline"):
		_race.decline()
	elif event.is_action_pressed("mark_thermal"):
		_calls.mark_thermal()
	elif event.is_action_pressed("phrases"):
		_phrases.visible = not _phrases.visible
	elif event.is_action_pressed("mute"):
		_toggle_sound()
	elif event is InputEventKey and event.is_pressed() and not event.is_echo():
		var number: int = (event as InputEventKey).physical_keycode - KEY_1
		if number >= 0 and number < Calls.PHRASES.size():
			_calls.say(number)
			_phrases.hide()


func _toggle_sound() -> void:
	_settings.is_muted = not _settings.is_muted
	_settings.save()
	AudioServer.set_bus_mute(0, _settings.is_muted)


func _on_said(id: String, phrase: String) -> void:
	_notices.post("%s: %s" % [NetZone.peers[id].name, tr(phrase)], _flight.color_of(id))


func _on_marked(id: String) -> void:
	var sentence := tr("Thermal here, %s!") % Look.climb(_calls.markers[id].lift)
	_notices.post("%s: %s" % [NetZone.peers[id].name, sentence], _flight.color_of(id))


func _open(dialog: PanelContainer, at := Vector2(0.5, 0.5)) -> void:
	_close()
	_dialog = dialog
	dialog.connect("closed", _close)
	_screen.add_child(dialog)
	Look.pin(dialog, at)


func _close() -> void:
	if _dialog:
		_screen.remove_child(_dialog)
		_dialog.queue_free()
		_dialog = null
		_hud.dialog = null
