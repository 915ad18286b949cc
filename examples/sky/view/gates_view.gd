class_name GatesView
extends Node3D
## A race's gates. Each counts at any height, so its ring slides between two poles to the player's.

const NEXT := Color(1.0, 0.72, 0.1)
const LATER := Color(1.0, 1.0, 1.0, 0.55)
const POLE_HEIGHT := 1400.0


class Gate:
	extends Node3D
	var ring: MeshInstance3D
	var paint := Shapes.glow(LATER)
	var lowest: float


var _race: Race
var _glider: Glider
var _terrain: Terrain
var _gates: Array[Gate] = []


func _init(race: Race, flight: Flight) -> void:
	_race = race
	_glider = flight.player.glider
	_terrain = flight.air.terrain
	race.course_changed.connect(_build)


func _process(_delta: float) -> void:
	var next := _race.next_gate()
	for index in _gates.size():
		var gate := _gates[index]
		gate.visible = index + 1 >= next
		gate.paint.albedo_color = NEXT if index + 1 == next else LATER
		gate.ring.position.y = maxf(_glider.position.y, gate.lowest)


func _build() -> void:
	for gate in _gates:
		gate.queue_free()
	_gates.clear()
	if _race.course:
		for index in _race.course.gate_count():
			_add_gate(index + 1)


func _add_gate(number: int) -> void:
	var gate := Gate.new()
	gate.position = _race.course.points[number]
	gate.basis = Basis.looking_at(_race.course.direction_of(number))
	gate.lowest = _terrain.height_at(gate.position)
	var torus := TorusMesh.new()
	torus.inner_radius = RaceRules.GATE_RADIUS - 1.5
	torus.outer_radius = RaceRules.GATE_RADIUS + 2.5
	torus.ring_segments = 8
	gate.ring = Shapes.add(gate, torus, gate.paint, Vector3.ZERO)
	gate.ring.rotation.x = PI / 2.0
	var pole := Shapes.cone(0.5, 0.5, POLE_HEIGHT, 6)
	for side: float in [-1.0, 1.0]:
		var middle := Vector3(side * (RaceRules.GATE_RADIUS + 2.5), POLE_HEIGHT / 2.0, 0.0)
		Shapes.add(gate, pole, gate.paint, middle)
	_gates.append(gate)
	add_child(gate)
