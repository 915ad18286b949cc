class_name Landscape
extends Node3D
## The sky's colours, the sun, the ground, its trees and the launch.

const HAZE := Color(0.74, 0.84, 0.94)
const TREE_TRIES := 60000

var ground_material := ShaderMaterial.new()

var _terrain: Terrain
var _woods := FastNoiseLite.new()


func _init(terrain: Terrain) -> void:
	_terrain = terrain
	_woods.frequency = 0.0022
	_woods.fractal_octaves = 3
	ground_material.shader = preload("terrain.gdshader")
	_add_daylight()
	var ground := Shapes.add(self, _ground_mesh(), ground_material, Vector3.ZERO)
	ground.cast_shadow = GeometryInstance3D.SHADOW_CASTING_SETTING_OFF
	_add_trees()
	add_child(Meadow.new(terrain))


func _add_daylight() -> void:
	var dome := ProceduralSkyMaterial.new()
	dome.sky_top_color = Color(0.22, 0.47, 0.86)
	dome.sky_horizon_color = HAZE
	dome.sky_curve = 0.22
	dome.ground_horizon_color = HAZE
	dome.ground_bottom_color = HAZE
	var environment := Environment.new()
	environment.background_mode = Environment.BG_SKY
	environment.sky = Sky.new()
	environment.sky.sky_material = dome
	environment.ambient_light_source = Environment.AMBIENT_SOURCE_COLOR
	environment.ambient_light_color = Color(0.72, 0.82, 1.0)
	environment.ambient_light_energy = 0.4
	environment.reflected_light_source = Environment.REFLECTION_SOURCE_DISABLED
	environment.fog_enabled = true
	environment.fog_light_color = HAZE
	environment.fog_density = 0.00009
	environment.fog_sky_affect = 0.0
	var world := WorldEnvironment.new()
	world.environment = environment
	add_child(world)
	var sun := DirectionalLight3D.new()
	sun.rotation_degrees = Vector3(-36.0, -72.0, 0.0)
	sun.light_energy = 1.15
	sun.light_color = Color(1.0, 0.95, 0.85)
	add_child(sun)


## How wooded a point is, from 0 to 1: the slopes, but not the launch meadow or the peaks.
func _woodland(point: Vector3) -> float:
	var belt := smoothstep(50.0, 130.0, point.y) * smoothstep(820.0, 620.0, point.y)
	var clearing := smoothstep(110.0, 260.0, Vector2(point.x, point.z).length())
	return smoothstep(-0.1, 0.2, _woods.get_noise_2d(point.x, point.z)) * belt * clearing


func _ground_mesh() -> ArrayMesh:
	var surface := SurfaceTool.new()
	surface.begin(Mesh.PRIMITIVE_TRIANGLES)
	var side := Terrain.POINTS
	for row in side:
		for column in side:
			var corner := row * side + column
			var point := Vector3(column, 0.0, row) * Terrain.CELL
			point += Vector3(-Terrain.HALF_SIZE, _terrain.heights[corner], -Terrain.HALF_SIZE)
			surface.set_color(Color(_woodland(point), 0.0, 0.0))
			surface.set_normal((Vector3.UP - _terrain.slope_at(point)).normalized())
			surface.add_vertex(point)
			if row < side - 1 and column < side - 1:
				for offset: int in [0, 1, side, 1, side + 1, side]:
					surface.add_index(corner + offset)
	return surface.commit()


func _add_trees() -> void:
	var dice := RandomNumberGenerator.new()
	dice.seed = 1
	var poses: Array[Transform3D] = []
	var tints: Array[Color] = []
	for _try in TREE_TRIES:
		var point := Vector3(dice.randfn(0.0, 1100.0), 0.0, dice.randfn(-200.0, 800.0))
		point = _terrain.ground_under(point)
		if _woodland(point) > dice.randf_range(0.4, 1.4):
			var height := dice.randf_range(9.0, 18.0)
			poses.append(Transform3D(Basis() * height, point + Vector3.UP * height * 0.42))
			tints.append(Color("2c5c38").lerp(Color("5c8a42"), dice.randf()))
	var fir := Shapes.cone(0.3, 0.0, 1.0, 5)
	fir.cap_bottom = false
	fir.cap_top = false
	Shapes.scatter(self, fir, Shapes.paint(Color.WHITE), poses, tints)
