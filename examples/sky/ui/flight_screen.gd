class_name FlightScreen
extends CanvasLayer
## The player's keys inside a zone, and the one dialog that may be open over the flight.

var _flight: Flight
var _screen := Look.screen(self)
var _hud: Hud
var _dialog: PanelContainer


func _init(flight: Flight, notices: Notices) -> void:
	_flight = flight
	_hud = Hud.new(flight)
	_screen.add_child(_hud)
	flight.tow_lost.connect(notices.post.bind(tr("They are no longer flying. The wing is yours.")))


func _ready() -> void:
	if NetZone.peers.size() == 1:
		_open(ZoneMenu.new(_flight))


func _process(_delta: float) -> void:
	if _dialog == null and _flight.player.glider.is_down():
		_open(Summary.new(_flight), Vector2(0.5, 0.0))
	# The arrows belong to an open dialog; the wing flies on straight meanwhile.
	var stick := Vector2(
		Input.get_axis("bank_left", "bank_right"), Input.get_axis("slower", "faster")
	)
	_flight.stick = Vector2.ZERO if _dialog else stick
	_hud.advises = _dialog == null


func _unhandled_input(event: InputEvent) -> void:
	if event.is_action_pressed("catch_up"):
		if _dialog is CatchUpList:
			_close()
		else:
			_open(CatchUpList.new(_flight), Vector2(1.0, 0.5))
	elif event.is_action_pressed("ui_cancel"):
		if _dialog and _dialog is not Summary:
			_close()
		elif _flight.tow_target:
			_flight.cancel_tow()
		else:
			_open(ZoneMenu.new(_flight))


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
