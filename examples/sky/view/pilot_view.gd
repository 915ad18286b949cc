class_name PilotView
extends Node3D
## The pilot under a wing: on their feet, prone in the harness, or lying beside a wreck.

const SUIT := Color(0.16, 0.22, 0.36)
const HARNESS := Color(0.86, 0.88, 0.92)
const BOOTS := Color(0.1, 0.1, 0.12)
const HANG_POINT := Vector3(0.0, 1.1, 0.0)
## A little past level, because the wing flies nose up and is seen from above.
const PRONE_ANGLE := -1.8

## Its y axis runs from the feet to the head.
var body := Node3D.new()

var _terrain: Terrain
var _phase := "STAND"
var _strap := Node3D.new()
var _limbs := Node3D.new()
var _pod := Node3D.new()


func _init(terrain: Terrain) -> void:
	_terrain = terrain
	body.position = HANG_POINT
	add_child(body)
	add_child(_strap)
	body.add_child(_limbs)
	body.add_child(_pod)
	Shapes.rod(_strap, HANG_POINT, Vector3(0.0, WingView.KEEL_HEIGHT, -0.1), 0.015, WingView.TUBE)
	Shapes.rod(body, Vector3(0.0, -0.15, 0.0), Vector3(0.0, 0.25, 0.0), 0.2, SUIT)
	Shapes.rod(body, Vector3(0.0, 0.56, 0.03), Vector3(0.0, 0.6, 0.03), 0.14, Color.WHITE)
	# In flight the legs are zipped into a pod, whose end is what shows from behind.
	Shapes.add(_pod, Shapes.cone(0.12, 0.23, 0.95, 12), Shapes.paint(HARNESS), Vector3.DOWN * 0.5)
	for side: float in [-1.0, 1.0]:
		var shoulder := Vector3(0.2 * side, 0.3, 0.0)
		var foot := Vector3(0.17 * side, -1.0, 0.0)
		Shapes.rod(_limbs, Vector3(0.1 * side, -0.2, 0.0), foot, 0.1, SUIT)
		Shapes.rod(_limbs, shoulder, Vector3(0.55 * side, 0.3, -0.25), 0.06, SUIT)
		var elbow := Vector3(0.5 * side, 0.35, -0.02)
		var heel := Vector3(0.07 * side, -1.0, 0.04)
		Shapes.rod(_pod, shoulder, elbow, 0.065, SUIT)
		Shapes.rod(_pod, elbow, Vector3(0.42 * side, 0.75, -0.18), 0.055, SUIT)
		Shapes.rod(_pod, heel, heel + Vector3.FORWARD * 0.14, 0.06, BOOTS)
	set_phase(_phase)


func _process(delta: float) -> void:
	body.transform = body.transform.interpolate_with(pose(), 1.0 - exp(-5.0 * delta))


func set_phase(phase: String) -> void:
	if _phase == "CRASHED" and phase != _phase:
		body.transform = Transform3D(Basis(), HANG_POINT)
	_phase = phase
	_strap.visible = phase != "CRASHED"
	_pod.visible = Glider.is_airborne(phase)
	_limbs.visible = not _pod.visible


## Where the body settles in this phase.
func pose() -> Transform3D:
	if _phase != "CRASHED":
		var angle := PRONE_ANGLE if Glider.is_airborne(_phase) else 0.0
		return Transform3D(Basis(Vector3.RIGHT, angle), HANG_POINT)
	# Across the camera's view, since a body that lies along it looks as if it stood.
	var heading := Basis(Vector3.UP, global_rotation.y)
	var ground := _terrain.ground_under(global_position + heading * Vector3(0.3, 0.0, 1.6))
	var up := (Vector3.UP - _terrain.slope_at(ground)).normalized()
	var on_back := Basis(Vector3.UP, 1.25) * Basis(Vector3.RIGHT, PI / 2.0)
	var lying := Basis(Quaternion(Vector3.UP, up)) * heading * on_back
	return global_transform.affine_inverse() * Transform3D(lying, ground + up * 0.2)
