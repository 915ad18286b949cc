class_name Trail
extends MeshInstance3D
## A streak of colour behind its parent, because a wing at one's own height is seen edge-on.

const PERIOD_S := 0.1
const LENGTH_S := 6.0
## A wing that is this far from its last point was put there, as for the start of a race.
const JUMP := 150.0

var is_emitting := false

var _points := PackedVector3Array()
var _ribbon := ImmediateMesh.new()
var _paint := ShaderMaterial.new()
var _waited := 0.0


func _init() -> void:
	top_level = true
	mesh = _ribbon
	_paint.shader = preload("trail.gdshader")
	material_override = _paint


func _process(delta: float) -> void:
	_waited += delta
	if _waited < PERIOD_S:
		return
	_waited = fmod(_waited, PERIOD_S)
	_ribbon.clear_surfaces()
	if not is_emitting:
		_points.clear()
		return
	var here := (get_parent() as Node3D).global_position
	if _points and _points[0].distance_to(here) > JUMP:
		_points.clear()
	if _points.is_empty() or not _points[0].is_equal_approx(here):
		_points.insert(0, here)
		_points.resize(mini(_points.size(), int(LENGTH_S / maxf(delta, PERIOD_S))))
	if _points.size() > 2:
		_draw_ribbon()


func set_color(color: Color) -> void:
	_paint.set_shader_parameter("tint", color)


func _draw_ribbon() -> void:
	_ribbon.surface_begin(Mesh.PRIMITIVE_TRIANGLE_STRIP)
	for index in _points.size() - 1:
		_ribbon.surface_set_normal(_points[index].direction_to(_points[index + 1]))
		for side: float in [-1.0, 1.0]:
			_ribbon.surface_set_uv(Vector2(side, index / (_points.size() - 2.0)))
			_ribbon.surface_add_vertex(_points[index])
	_ribbon.surface_end()
