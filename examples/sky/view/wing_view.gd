class_name WingView
extends Node3D
## A hang glider with its pilot, a name above it, a trail behind and a shadow below.

const HALF_SPAN := 4.7
const PANELS := 12
const KEEL_HEIGHT := 2.2
const BOT_CLOTH := Color(0.86, 0.87, 0.9)
const TUBE := Color(0.24, 0.26, 0.3)
## Higher than this, the shadow is too faint to draw.
const SHADOW_RANGE := 60.0

var _terrain: Terrain
var _sail: MeshInstance3D
var _shadow: MeshInstance3D
var _shadow_paint := Shapes.paint(Color.BLACK)
var _pilot: PilotView
var _label := Label3D.new()
var _trail := Trail.new()


func _init(terrain: Terrain) -> void:
	_terrain = terrain
	var cloth := Shapes.paint(Color.WHITE)
	cloth.cull_mode = BaseMaterial3D.CULL_DISABLED
	# Sailcloth glows with the sun behind it, so its shading is painted in.
	cloth.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
	_sail = Shapes.add(self, null, cloth, Vector3.UP * KEEL_HEIGHT)
	_shadow_paint.transparency = BaseMaterial3D.TRANSPARENCY_ALPHA
	_shadow = Shapes.add(self, _sail_mesh(Color.BLACK, Color.BLACK), _shadow_paint, Vector3.ZERO)
	_shadow.top_level = true
	_add_frame()
	_pilot = PilotView.new(terrain)
	add_child(_pilot)
	_label.billboard = BaseMaterial3D.BILLBOARD_ENABLED
	_label.fixed_size = true
	_label.no_depth_test = true
	_label.render_priority = 2
	_label.outline_render_priority = 1
	_label.font_size = 40
	_label.outline_size = 14
	_label.outline_modulate = Color(0.05, 0.1, 0.18, 0.9)
	_label.position.y = KEEL_HEIGHT + 1.0
	_label.offset.y = 26.0
	add_child(_label)
	add_child(_trail)


func _process(_delta: float) -> void:
	var ground := _terrain.ground_under(position)
	var up := (Vector3.UP - _terrain.slope_at(ground)).normalized()
	var flat := Basis(Vector3.UP, rotation.y) * Basis.from_scale(Vector3(1.0, 0.01, 1.0))
	_shadow.transform = Transform3D(Basis(Quaternion(Vector3.UP, up)) * flat, ground + up * 0.15)
	_shadow_paint.albedo_color.a = 0.3 * smoothstep(SHADOW_RANGE, 0.0, position.y - ground.y)


## A bot has its colour only as the trim of a pale sail, so it never looks like a friend.
func set_colors(colors: Variant, is_bot: bool) -> void:
	var color := Sails.color_of(colors)
	_sail.mesh = _sail_mesh(BOT_CLOTH, color) if is_bot else _sail_mesh(color, Color.WHITE)
	_trail.set_color(BOT_CLOTH if is_bot else color)


func set_phase(phase: String) -> void:
	_pilot.set_phase(phase)
	_trail.is_emitting = Glider.is_airborne(phase)


func set_label(text: String, prominent: bool) -> void:
	_label.text = text
	_label.pixel_size = 0.00095 if prominent else 0.00062
	_label.modulate = Color.WHITE if prominent else Color(0.9, 0.95, 1.0)


## A point of the sail: `span` from -1 to 1, `chord` from the leading edge (0) to the trailing (1).
static func _sail_point(span: float, chord: float) -> Vector3:
	var out := absf(span)
	var leading := -1.9 + 2.5 * out + 0.5 * pow(out, 8.0)
	var trailing := 1.05 - 0.9 * out * (1.0 - out) + 0.3 * out
	var camber := 0.2 * sin(PI * sqrt(chord)) * (1.0 - 0.7 * out)
	var billow := 0.22 * chord * sin(PI * out)
	return Vector3(span * HALF_SPAN, camber + billow - 0.12 * out, lerpf(leading, trailing, chord))


static func _sail_mesh(color: Color, trim: Color) -> ArrayMesh:
	var chords: Array[float] = [0.0, 0.06, 0.2, 0.5, 0.62, 1.0]
	var bands: Array[Color] = [color.darkened(0.5), color.darkened(0.3), color, trim, color]
	var surface := SurfaceTool.new()
	surface.begin(Mesh.PRIMITIVE_TRIANGLES)
	for panel in range(-PANELS, PANELS):
		var is_tip := absf(panel + 0.5) > PANELS - 3
		for band in bands.size():
			var cloth := trim if is_tip and band > 1 else bands[band]
			for corner: int in [0, 1, 2, 1, 3, 2]:
				var span := float(panel + (corner & 1)) / PANELS
				var chord := chords[band + (corner >> 1)]
				surface.set_color(cloth.darkened(0.05 * (corner & 1) + 0.12 * chord * chord))
				surface.add_vertex(_sail_point(span, chord))
	return surface.commit()


func _add_frame() -> void:
	var apex := Vector3(0.0, KEEL_HEIGHT, -0.2)
	var king_post := apex + Vector3.UP * 0.95
	Shapes.rod(self, apex + Vector3.FORWARD * 1.7, apex + Vector3.BACK * 1.9, 0.03, TUBE)
	Shapes.rod(self, apex, king_post, 0.02, TUBE)
	Shapes.rod(self, Vector3(-0.7, 0.75, -0.7), Vector3(0.7, 0.75, -0.7), 0.025, TUBE)
	for side: float in [-1.0, 1.0]:
		var corner := Vector3(0.7 * side, 0.75, -0.7)
		var spar := _sail_point(0.6 * side, 0.1) + _sail.position
		Shapes.rod(self, apex, corner, 0.025, TUBE)
		Shapes.rod(self, corner, spar, 0.005, TUBE)
		Shapes.rod(self, king_post, spar, 0.005, TUBE)
