extends Node
## Shows the network screen outside a zone, and the flight inside one.

var _terrain := Terrain.new()
var _settings := Settings.new()
var _notices := Notices.new()
var _landscape := Landscape.new(_terrain)
var _network_screen: NetworkScreen
## Holds whatever belongs to the current screen.
var _stage := Node.new()


func _ready() -> void:
	TranslationServer.set_locale(_settings.language)
	AudioServer.set_bus_mute(0, _settings.is_muted)
	# With `-- --json` on the command line, a packet capture shows the messages as text.
	# `--no-udp` shows how the game plays where UDP is blocked.
	NetClient.prefer_json = "--json" in OS.get_cmdline_user_args()
	NetClient.use_udp = "--no-udp" not in OS.get_cmdline_user_args()
	# A player's log then shows why a zone was lost.
	NetClient.trail_enabled = true
	NetZone.zone_error.connect(
		func(_code: String, _text: String) -> void: print(NetClient.get_trail())
	)
	add_child(_landscape)
	add_child(_stage)
	add_child(_notices)
	NetZone.zone_entered.connect(_on_zone_entered)
	NetZone.zone_left.connect(_show_network_screen)
	NetZone.zone_error.connect(_on_zone_error)
	_network_screen = NetworkScreen.new(_settings)
	add_child(_network_screen)
	_show_network_screen()


func _show_network_screen() -> void:
	_clear_stage()
	_stage.add_child(Backdrop.new(_terrain, _landscape))
	_network_screen.open()


func _on_zone_entered(_code: String) -> void:
	_clear_stage()
	_network_screen.close()
	var flight := Flight.new(_terrain)
	var race := Race.new(flight)
	var calls := Calls.new(flight)
	_stage.add_child(flight)
	_stage.add_child(race)
	_stage.add_child(calls)
	_stage.add_child(FlightView.new(flight, _landscape))
	_stage.add_child(GatesView.new(race, flight))
	_stage.add_child(MarkersView.new(calls, flight))
	_stage.add_child(FlightScreen.new(flight, race, calls, _notices, _settings))
	# Godot takes this driver when it runs headless or finds no sound card.
	if AudioServer.get_driver_name() != "Dummy":
		_stage.add_child(Variometer.new(flight.player.glider))
		_stage.add_child(WindSound.new(flight.player.glider))
		_stage.add_child(RaceSounds.new(race))


func _on_zone_error(code: String, _text: String) -> void:
	_network_screen.show_error(code)


func _clear_stage() -> void:
	for child in _stage.get_children():
		_stage.remove_child(child)
		child.queue_free()
