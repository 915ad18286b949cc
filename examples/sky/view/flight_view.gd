class_name FlightView
extends Node3D
## Draws a `Flight`: the zone's weather and everybody's wings.

var _flight: Flight
var _own_wing: WingView
var _wings: Dictionary[String, WingView] = {}


func _init(flight: Flight, landscape: Landscape) -> void:
	_flight = flight
	_own_wing = WingView.new(flight.air.terrain)
	_dress_own()
	flight.colors_changed.connect(_dress_own)
	add_child(_own_wing)
	add_child(ChaseCamera.new(flight.player.glider, flight.air.terrain))
	add_child(WeatherView.new(flight.air, NetZone.zone_time, landscape.ground_material))
	NetPilots.pilot_appeared.connect(_on_pilot_appeared)
	NetPilots.pilot_changed.connect(_dress)
	NetPilots.pilot_lost.connect(_on_pilot_lost)


func _process(_delta: float) -> void:
	var glider := _flight.player.glider
	_own_wing.transform = Transform3D(Basis(glider.rotation()), glider.position)
	_own_wing.set_phase(glider.phase)


func _on_pilot_appeared(id: String, _is_bot: bool) -> void:
	_wings[id] = WingView.new(_flight.air.terrain)
	add_child(_wings[id])
	_dress(id)
	NetPilots.follow(id, _wings[id])


func _dress_own() -> void:
	_own_wing.set_colors(_flight.colors, false)


func _dress(id: String) -> void:
	var pilot: Dictionary = NetPilots.sample(id)
	var label := Roster.name_of(pilot)
	if pilot.away:
		label += " · " + tr("away")
	_wings[id].set_colors(pilot.colors, pilot.is_bot)
	_wings[id].set_phase(pilot.phase)
	_wings[id].set_label(label, not pilot.is_bot)


func _on_pilot_lost(id: String) -> void:
	_wings[id].queue_free()
	_wings.erase(id)
