class_name Backdrop
extends Node3D
## The valley behind the network screen, with a few wings circling over it.

const EYE := Vector3(520.0, 640.0, 160.0)
const SWAY_S := 40.0
## The middle of the wings' circle, as the camera sees it.
const THERMAL := Vector3(30.0, -11.0, -66.0)
const RADIUS := 17.0
const LAP_S := 13.0
const WINGS := 3

var _camera := Camera3D.new()
var _wings: Array[WingView] = []


func _init(terrain: Terrain, landscape: Landscape) -> void:
	var air := Air.new(terrain, Air.new_zone(0))
	add_child(WeatherView.new(air, NetClient.now, landscape.ground_material))
	_camera.position = EYE
	_camera.fov = 60.0
	_camera.near = 5.0
	_camera.far = 14000.0
	_camera.current = true
	add_child(_camera)
	for number in WINGS:
		var wing := WingView.new(terrain)
		wing.set_colors(Sails.colors(number), false)
		wing.set_phase("FLY")
		_wings.append(wing)
		add_child(wing)


func _process(_delta: float) -> void:
	var time: float = NetClient.now()
	_camera.rotation = Vector3(-0.05, 0.5 + 0.08 * sin(time / SWAY_S), 0.0)
	for number in WINGS:
		var heading := TAU * (time / LAP_S + float(number) / WINGS)
		var on_circle := Vector3(RADIUS, 7.0 * (number - 1), 0.0).rotated(Vector3.UP, heading)
		_wings[number].position = EYE + THERMAL.rotated(Vector3.UP, 0.5) + on_circle
		_wings[number].rotation = Vector3(0.1, heading, 0.45)
