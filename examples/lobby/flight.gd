extends Node3D
## The third scene: circle, and steer with the left and right arrows.

var wings: Dictionary[String, Node3D] = {}
var color := Color.from_hsv(randf(), 0.8, 1.0)

@onready var me := new_wing("You", color)


func _ready() -> void:
	var camera := Camera3D.new()
	add_child(camera)
	camera.look_at_from_position(Vector3(0, 25, 25), Vector3.ZERO)
	me.position.x = randf_range(2.0, 12.0)
	add_child(me)

	NetPilots.pilot_appeared.connect(add_wing.unbind(1))
	NetPilots.pilot_lost.connect(remove_wing)
	# These pilots appeared before this scene was there to hear it.
	for id: String in NetPilots.get_pilot_ids():
		add_wing(id)


func _process(delta: float) -> void:
	me.rotate_y((0.75 + Input.get_axis("ui_right", "ui_left")) * delta)
	var velocity := -me.basis.z * 6.0
	me.position += velocity * delta
	NetPilots.set_local_state(
		me.position, me.quaternion, velocity, NetPilots.PHASE_FLY, "wing", color
	)


func add_wing(id: String) -> void:
	var pilot := NetPilots.sample(id)
	var hue_deg: float = pilot.colors.hueDeg if pilot.colors else 0.0
	wings[id] = new_wing(pilot.name, Color.from_hsv(hue_deg / 360.0, 0.8, 1.0))
	add_child(wings[id])
	NetPilots.follow(id, wings[id])


func remove_wing(id: String) -> void:
	wings[id].queue_free()
	wings.erase(id)


func new_wing(pilot_name: String, tint: Color) -> Node3D:
	var label := Label3D.new()
	label.text = pilot_name
	label.modulate = tint
	label.pixel_size = 0.05
	label.billboard = BaseMaterial3D.BILLBOARD_ENABLED
	return label
