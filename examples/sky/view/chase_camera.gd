class_name ChaseCamera
extends Camera3D
## Follows a glider from behind and above, swinging after its turns and leaning into them.

const OFFSET := Vector3(0.0, 4.7, 11.5)
const FOCUS := Vector3(0.0, 2.6, -7.0)

var _glider: Glider
var _terrain: Terrain
var _heading := 0.0


func _init(glider: Glider, terrain: Terrain) -> void:
	_glider = glider
	_terrain = terrain
	fov = 62.0
	near = 0.5
	far = 14000.0
	current = true


func _process(delta: float) -> void:
	var easing := 1.0 - exp(-2.5 * delta)
	_heading = lerp_angle(_heading, _glider.heading, easing)
	fov = lerpf(fov, 60.0 + 22.0 * smoothstep(8.0, 70.0, _glider.velocity.length()), easing)
	var eye := _glider.position + OFFSET.rotated(Vector3.UP, _heading)
	eye.y = maxf(eye.y, _terrain.height_at(eye) + 2.0)
	look_at_from_position(eye, _glider.position + FOCUS.rotated(Vector3.UP, _heading))
	rotate_object_local(Vector3.BACK, _glider.bank * 0.22)
