class_name Hud
extends Control
## The instruments, and one line that says what to do next.

const LESSONS: Array[String] = [
	"A / D turn · W faster · S slower", "Circle under a cloud to climb."
]
const LESSON_S := 8.0
## Below this height above the ground, its figure turns to a warning.
const LOW := 40.0

## The dialog that is open over the flight, or null.
var dialog: PanelContainer

var _flight: Flight
var _race: Race
var _board: RaceBoard
var _banner: RaceBanner
var _pointers: Pointers
var _zone: Label
var _mute: Label
var _prompt: Label
var _turn: Label
var _prompt_card := PanelContainer.new()
var _instruments := PanelContainer.new()
var _height: Label
var _above_ground: Label
var _climb: Label
var _speed: Label


func _init(flight: Flight, race: Race, calls: Calls) -> void:
	_flight = flight
	_race = race
	mouse_filter = MOUSE_FILTER_IGNORE
	set_anchors_preset(PRESET_FULL_RECT)
	var corner := Look.column(self)
	Look.pin(corner, Vector2.ZERO)
	var keys := PanelContainer.new()
	keys.size_flags_horizontal = SIZE_SHRINK_BEGIN
	corner.add_child(keys)
	var lines := _card(keys)
	_zone = Look.label(lines, "")
	Look.label(lines, tr("=  catch up     R  race     Esc  menu"), 14, Look.MUTED)
	Look.label(lines, tr("T  thermal here     Q  messages"), 14, Look.MUTED)
	_mute = Look.label(lines, "", 14, Look.MUTED)
	_board = RaceBoard.new(race, flight)
	corner.add_child(_board)
	var advice := _pinned(_prompt_card, Vector2(0.5, 1.0))
	_prompt = Look.centered(advice, "", 19)
	_turn = Look.centered(advice, "", 16, Look.ACCENT)
	var dials := GridContainer.new()
	dials.columns = 2
	_pinned(_instruments, Vector2(0.0, 1.0)).add_child(dials)
	_height = _dial(dials, tr("above sea, m"))
	_above_ground = _dial(dials, tr("above ground, m"))
	_climb = _dial(dials, tr("climb, m/s"))
	_speed = _dial(dials, tr("km/h"))
	var radar := Radar.new(flight, race, calls)
	add_child(radar)
	Look.pin(radar, Vector2.ONE)
	_banner = RaceBanner.new(race)
	add_child(_banner)
	Look.pin(_banner, Vector2(0.5, 0.0), Vector2(0.0, 30.0))
	_pointers = Pointers.new(flight, race, calls, corner)
	add_child(_pointers)


func _process(_delta: float) -> void:
	var glider := _flight.player.glider
	_zone.text = tr("Zone %s · pilots: %d") % [NetZone.code, NetZone.peers.size()]
	_mute.text = tr("M  turn sound on") if AudioServer.is_bus_mute(0) else tr("M  turn sound off")
	_prompt.text = _advice(glider)
	_turn.text = QueueAdvice.about(_flight.turn)
	_turn.visible = not _turn.text.is_empty()
	_prompt_card.visible = dialog == null and not _prompt.text.is_empty()
	_banner.visible = dialog == null
	_pointers.visible = dialog == null
	_board.recalls = dialog is ZoneMenu
	_instruments.visible = Glider.is_airborne(glider.phase)
	_height.text = str(roundi(glider.position.y))
	_above_ground.text = str(roundi(glider.height_above_ground()))
	_above_ground.modulate = Look.BAD if glider.height_above_ground() < LOW else Color.WHITE
	_climb.text = "%+.1f" % glider.velocity.y
	_climb.modulate = Look.GOOD if glider.velocity.y > 0.0 else Color.WHITE
	var speed := glider.velocity.length() if _flight.tow_target else glider.airspeed
	_speed.text = str(roundi(speed * 3.6))


## How far the standings reach into the window from its left edge.
func board_edge() -> float:
	return _board.get_global_rect().end.x if _board.visible else 0.0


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
	# A racer has no time for the second lesson.
	var lessons := 1 if _race.is_racing() else LESSONS.size()
	var lesson := int(_flight.airtime / LESSON_S)
	return tr(LESSONS[lesson]) if glider.phase == "FLY" and lesson < lessons else ""


func _pinned(panel: PanelContainer, at: Vector2) -> VBoxContainer:
	add_child(panel)
	Look.pin(panel, at)
	return _card(panel)


func _card(panel: PanelContainer) -> VBoxContainer:
	var column := Look.card(panel, 0.62, 14.0)
	column.add_theme_constant_override("separation", 2)
	return column


func _dial(parent: Control, caption: String) -> Label:
	var column := Look.column(parent)
	column.add_theme_constant_override("separation", -4)
	column.custom_minimum_size.x = 104.0
	var value := Look.centered(column, "", 30)
	Look.centered(column, caption, 13, Look.MUTED)
	return value
