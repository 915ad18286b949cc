class_name WeatherView
extends Node3D
## Shows an `Air`: a cloud over each thermal, its shadow below, and the windsock at launch.

const CLOUD_RADIUS := 170.0
const CLOUD_SHAPES := 7
const PUFFS := 22
const MAST_HEIGHT := 4.0

var _air: Air
var _clock: Callable
var _clouds: Array[MultiMeshInstance3D] = []
var _shadows := Image.create_empty(Air.CELLS, Air.CELLS, false, Image.FORMAT_RGBF)
var _shadow_texture := ImageTexture.create_from_image(_shadows)
var _sock := Node3D.new()


## `clock` gives the time to show, in seconds.
func _init(air: Air, clock: Callable, ground_material: ShaderMaterial) -> void:
	_air = air
	_clock = clock
	ground_material.set_shader_parameter("clouds", _shadow_texture)
	ground_material.set_shader_parameter("clouds_span", Air.CELL * Air.CELLS)
	var material := ShaderMaterial.new()
	material.shader = preload("cloud.gdshader")
	var shapes := range(CLOUD_SHAPES).map(_cumulus)
	for index in Air.CELLS * Air.CELLS:
		var cloud := MultiMeshInstance3D.new()
		cloud.multimesh = shapes[index % CLOUD_SHAPES]
		cloud.material_override = material
		_clouds.append(cloud)
		add_child(cloud)
	_add_windsock()


func _process(_delta: float) -> void:
	var time: float = _clock.call()
	for row in Air.CELLS:
		for column in Air.CELLS:
			var thermal := _air.thermal(Vector2i(column, row), time)
			var radius := maxf(CLOUD_RADIUS * sqrt(thermal.lift / 4.5), 0.01)
			var size := Basis.from_scale(Vector3.ONE * radius)
			_clouds[row * Air.CELLS + column].transform = Transform3D(size, thermal.top)
			_shadows.set_pixel(column, row, Color(thermal.top.x, thermal.top.z, radius))
	_shadow_texture.update(_shadows)
	var wind := _air.wind(time)
	_sock.quaternion = Quaternion(Vector3.UP, (wind + Vector3.DOWN).normalized())


## A heap of puffs of radius 1, flat below and tallest in the middle.
func _cumulus(shape: int) -> MultiMesh:
	var dice := RandomNumberGenerator.new()
	dice.seed = shape
	var quad := QuadMesh.new()
	quad.size = Vector2(2.0, 2.0)
	var puffs := MultiMesh.new()
	puffs.transform_format = MultiMesh.TRANSFORM_3D
	puffs.use_custom_data = true
	puffs.mesh = quad
	puffs.instance_count = PUFFS
	puffs.custom_aabb = AABB(Vector3(-1.5, -0.5, -1.5), Vector3(3.0, 2.0, 3.0))
	for index in PUFFS:
		var inward := float(index) / PUFFS
		var radius := dice.randf_range(0.3, 0.42) + 0.12 * inward
		var middle := (
			Vector3.RIGHT.rotated(Vector3.UP, dice.randf() * TAU) * sqrt(1.0 - inward) * 0.85
		)
		middle.y = 0.08 + inward * inward * dice.randf_range(0.2, 0.75)
		puffs.set_instance_transform(
			index, Transform3D(Basis().scaled(Vector3.ONE * radius), middle)
		)
		puffs.set_instance_custom_data(index, Color(middle.y / radius, dice.randf(), dice.randf()))
	return puffs


func _add_windsock() -> void:
	var foot := LaunchSite.RAMP + Vector3(-8.5, 0.0, -6.0)
	_sock.position = foot + Vector3.UP * MAST_HEIGHT
	add_child(_sock)
	Shapes.rod(self, foot, _sock.position, 0.04, Color.GAINSBORO)
	for band in 5:
		var mesh := Shapes.cone(0.3 - 0.04 * band, 0.26 - 0.04 * band, 0.4, 10)
		var color := Color.WHITE if band % 2 else Color.ORANGE_RED
		Shapes.add(_sock, mesh, Shapes.paint(color), Vector3.UP * (0.2 + 0.4 * band))
