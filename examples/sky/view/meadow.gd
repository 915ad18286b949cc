class_name Meadow
extends Node3D
## The launch: its ramp, the waiting spots, and the grass and flowers round them.

const MARKED_SPOTS := 12
const TUFTS := 16000
const FLOWERS := 2200
const PETALS: Array[Color] = [Color.WHITE, Color("ffd94a"), Color("b9a2ff")]

var _terrain: Terrain
var _dice := RandomNumberGenerator.new()


func _init(terrain: Terrain) -> void:
	_terrain = terrain
	_dice.seed = 1
	var plank := BoxMesh.new()
	plank.size = Vector3(3.2, 0.08, 0.44)
	for index in 18:
		var wood := Shapes.paint(Color(0.72, 0.58, 0.4).darkened(_dice.randf() * 0.12))
		Shapes.add(self, plank, wood, LaunchSite.RAMP + Vector3.FORWARD * (index * 0.5 - 1.5))
	var chalk := Shapes.paint(Color(0.9, 0.9, 0.8))
	var ring := TorusMesh.new()
	ring.inner_radius = 1.35
	ring.outer_radius = 1.5
	for place in range(1, MARKED_SPOTS + 1):
		Shapes.add(self, ring, chalk, terrain.ground_under(LaunchSite.spot(place)))
	_sow(_tuft(), TUFTS, [Color("5f8a35"), Color("739a3c"), Color("86a548")])
	var blossom := SphereMesh.new()
	blossom.radius = 0.05
	blossom.height = 0.06
	blossom.radial_segments = 6
	blossom.rings = 1
	_sow(blossom, FLOWERS, PETALS)


func _sow(plant: Mesh, count: int, colors: Array[Color]) -> void:
	var poses: Array[Transform3D] = []
	var tints: Array[Color] = []
	for index in count:
		var offset := Vector3(_dice.randfn(12.0, 26.0), 0.0, _dice.randfn(-2.0, 9.0))
		if absf(offset.x) > 1.8 or absf(offset.z + 2.75) > 4.7:
			var shape := Basis(Vector3.UP, _dice.randf() * TAU) * _dice.randf_range(0.6, 1.3)
			var root := _terrain.ground_under(LaunchSite.RAMP + offset)
			poses.append(Transform3D(shape, root + Vector3.UP * 0.1))
			tints.append(colors[index % colors.size()])
	var paint := Shapes.paint(Color.WHITE)
	paint.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
	paint.cull_mode = BaseMaterial3D.CULL_DISABLED
	Shapes.scatter(self, plant, paint, poses, tints)


func _tuft() -> ArrayMesh:
	var surface := SurfaceTool.new()
	surface.begin(Mesh.PRIMITIVE_TRIANGLES)
	for blade in 5:
		var lean := Vector3.RIGHT.rotated(Vector3.UP, blade * 2.4)
		var root := lean * 0.05 + Vector3.DOWN * 0.1
		surface.add_vertex(root + lean.cross(Vector3.UP) * 0.025)
		surface.add_vertex(root - lean.cross(Vector3.UP) * 0.025)
		surface.add_vertex(root + lean * 0.12 + Vector3.UP * _dice.randf_range(0.15, 0.3))
	return surface.commit()
