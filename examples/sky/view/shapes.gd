class_name Shapes
extends RefCounted
## Small meshes in plain colours.


static func paint(color: Color) -> StandardMaterial3D:
	var material := StandardMaterial3D.new()
	material.albedo_color = color
	material.vertex_color_use_as_albedo = true
	material.vertex_color_is_srgb = true
	material.metallic_specular = 0.1
	return material


## A paint that takes no light, and may be translucent.
static func glow(color: Color) -> StandardMaterial3D:
	var material := paint(color)
	material.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
	material.transparency = BaseMaterial3D.TRANSPARENCY_ALPHA
	return material


static func add(parent: Node3D, mesh: Mesh, material: Material, at: Vector3) -> MeshInstance3D:
	var instance := MeshInstance3D.new()
	instance.mesh = mesh
	instance.material_override = material
	instance.position = at
	parent.add_child(instance)
	return instance


## Many copies of `mesh`, drawn at once.
static func scatter(
	parent: Node3D, mesh: Mesh, material: Material, poses: Array[Transform3D], tints: Array[Color]
) -> void:
	var copies := MultiMesh.new()
	copies.transform_format = MultiMesh.TRANSFORM_3D
	copies.use_colors = true
	copies.mesh = mesh
	copies.instance_count = poses.size()
	for index in poses.size():
		copies.set_instance_transform(index, poses[index])
		copies.set_instance_color(index, tints[index])
	var instance := MultiMeshInstance3D.new()
	instance.multimesh = copies
	instance.material_override = material
	parent.add_child(instance)


static func cone(bottom: float, top: float, height: float, sides: int) -> CylinderMesh:
	var mesh := CylinderMesh.new()
	mesh.bottom_radius = bottom
	mesh.top_radius = top
	mesh.height = height
	mesh.radial_segments = sides
	mesh.rings = 0
	return mesh


## A rounded rod between two points.
static func rod(parent: Node3D, from: Vector3, to: Vector3, radius: float, color: Color) -> void:
	var mesh := CapsuleMesh.new()
	mesh.radius = radius
	mesh.height = from.distance_to(to) + 2.0 * radius
	mesh.radial_segments = 10
	mesh.rings = 3
	var instance := add(parent, mesh, paint(color), (from + to) / 2.0)
	instance.quaternion = Quaternion(Vector3.UP, (to - from).normalized())
