class_name MarkersView
extends Node3D
## The thermals that pilots have marked: rings that rise, in the colour of the pilot's wing.

const RINGS := 5
const RADIUS := 30.0
const GAP := 30.0
const RISE_SPEED := 8.0

var _calls: Calls
var _flight: Flight
var _columns: Dictionary[String, Node3D] = {}


func _init(calls: Calls, flight: Flight) -> void:
	_calls = calls
	_flight = flight
	calls.marked.connect(_on_marked)
	calls.unmarked.connect(_on_unmarked)


func _process(_delta: float) -> void:
	var risen: float = NetZone.zone_time() * RISE_SPEED / GAP
	for column: Node3D in _columns.values():
		# From inside, the rings would fill the view.
		var distance := column.position.distance_to(_flight.player.glider.position)
		var opacity := lerpf(0.2, 0.9, smoothstep(RADIUS, RADIUS * 5.0, distance))
		for ring: MeshInstance3D in column.get_children():
			var share := fposmod(risen + ring.get_index(), RINGS) / RINGS
			ring.position.y = (share - 0.5) * RINGS * GAP
			(ring.material_override as StandardMaterial3D).albedo_color.a = (
				sin(PI * share) * opacity
			)


func _on_marked(id: String) -> void:
	var torus := TorusMesh.new()
	torus.inner_radius = RADIUS - 0.7
	torus.outer_radius = RADIUS + 0.7
	torus.ring_segments = 6
	var column := Node3D.new()
	column.position = _calls.markers[id].position
	for _ring in RINGS:
		Shapes.add(column, torus, Shapes.glow(_flight.color_of(id)), Vector3.ZERO)
	_columns[id] = column
	add_child(column)


func _on_unmarked(id: String) -> void:
	_columns[id].queue_free()
	_columns.erase(id)
