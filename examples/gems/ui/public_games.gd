class_name PublicGames
extends Dialog
## The public zones of one server.

## `zone` is an entry of `NetZone.list_zones`.
signal chosen(zone: Dictionary)
signal closed

var _address: String
var _zones: Control
var _refresh_button: Button


func _init(address: String) -> void:
	super(620.0, 0.7)
	_address = address
	Look.heading(body, "Public games", 32, Look.ACCENT)
	_zones = Look.column(body, 5)
	var buttons := Look.row(footer)
	Look.button(buttons, "Back", closed.emit)
	_refresh_button = Look.button(buttons, "Refresh", _refresh, true)
	closed.connect(queue_free)


func _ready() -> void:
	Display.focus(_refresh_button)
	_refresh()


func _unhandled_key_input(event: InputEvent) -> void:
	if event.is_action_pressed("ui_cancel"):
		closed.emit()


func _refresh() -> void:
	_refresh_button.disabled = true
	Look.clear(_zones)
	Look.heading(_zones, "Asking the server…", 15, Look.MUTED)
	var listed: Dictionary = await NetZone.list_zones(_address)
	_refresh_button.disabled = false
	Look.clear(_zones)
	if not listed.ok:
		Look.heading(_zones, Words.of_zone_error(listed.error, listed.text), 15, Look.BAD)
	elif listed.zones.is_empty():
		Look.heading(_zones, "None just now. Create one, and list it publicly.", 15, Look.MUTED)
	for zone: Dictionary in listed.zones:
		_add_zone(zone)


func _add_zone(zone: Dictionary) -> void:
	var is_shut: bool = zone.is_locked or zone.pilots_count >= zone.player_limit
	var facts := [zone.leader_name, zone.title, Words.count(zone.pilots_count, "player")]
	if is_shut or zone.needs_password:
		facts.append("no room" if is_shut else "password")
	var button := Look.button(_zones, " · ".join(facts), _choose.bind(zone))
	button.alignment = HORIZONTAL_ALIGNMENT_LEFT
	button.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
	button.disabled = is_shut


func _choose(zone: Dictionary) -> void:
	chosen.emit(zone)
	closed.emit()
