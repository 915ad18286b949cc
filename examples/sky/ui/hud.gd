class_name Hud
extends Control
## The instruments, and one line that says what to do next.

const LESSONS: Array[String] = [
	"A / D turn · W faster · S slower", "Circle under a cloud to climb."
]
const LESSON_S := 8.0

var advises := true

var _flight: Flight
var _zone: Label
var _prompt: Label
var _prompt_card := PanelContainer.new()
var _instruments := PanelContainer.new()
var _height: Label
var _climb: Label
var _speed: Label


func _init(flight: Flight) -> void:
	_flight = flight
	mouse_filter = MOUSE_FILTER_IGNORE
	set_anchors_preset(PRESET_FULL_RECT)
	var corner := _pinned(PanelContainer.new(), Vector2.ZERO)
	_zone = Look.label(corner, "")
	Look.label(corner, tr("=  catch up     Esc  menu"), 14, Look.MUTED)
	_prompt = Look.label(_pinned(_prompt_card, Vector2(0.5, 1.0)), "", 19)
	var dials := Look.row(_pinned(_instruments, Vector2(0.0, 1.0)))
	_height = _dial(dials, tr("height, m"))
	_climb = _dial(dials, tr("climb, m/s"))
	_speed = _dial(dials, tr("km/h"))
	var radar := Radar.new(flight)
	add_child(radar)
	Look.pin(radar, Vector2.ONE)


func _process(_delta: float) -> void:
	var glider := _flight.player.glider
	_zone.text = tr("Zone %s · pilots: %d") % [NetZone.code, NetZone.peers.size()]
	_prompt.text = _advice(glider)
	_prompt_card.visible = advises and not _prompt.text.is_empty()
	_instruments.visible = Glider.is_airborne(glider.phase)
	_height.text = str(roundi(glider.position.y))
	_climb.text = "%+.1f" % glider.velocity.y
	_climb.modulate = Look.GOOD if glider.velocity.y > 0.0 else Color.WHITE
	var speed := glider.velocity.length() if _flight.tow_target else glider.airspeed
	_speed.text = str(roundi(speed * 3.6))


func _advice(glider: Glider) -> String:
	var target: Dictionary = NetPilots.sample(_flight.tow_target)
	if target:
		return tr("Catching up: %s. Esc lets go.") % Roster.name_of(target)
	if _flight.player.may_run():
		return tr("Your turn! Hold W or ↑ until you are flying.")
	if glider.is_waiting():
		var place := _flight.player.place()
		return tr("Launch queue: %d ahead of you") % place if place else tr("Walking to the ramp…")
	if glider.phase == "RUN":
		return tr("Keep running!")
	var lesson := int(_flight.airtime / LESSON_S)
	return tr(LESSONS[lesson]) if glider.phase == "FLY" and lesson < LESSONS.size() else ""


func _pinned(panel: PanelContainer, at: Vector2) -> VBoxContainer:
	add_child(panel)
	Look.pin(panel, at)
	var column := Look.card(panel, 0.62, 14.0)
	column.add_theme_constant_override("separation", 2)
	return column


func _dial(parent: Control, caption: String) -> Label:
	var column := Look.column(parent)
	column.add_theme_constant_override("separation", -4)
	column.custom_minimum_size.x = 84.0
	var value := Look.centered(column, "", 30)
	Look.centered(column, caption, 13, Look.MUTED)
	return value
