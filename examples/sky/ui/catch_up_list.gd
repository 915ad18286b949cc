class_name CatchUpList
extends PanelContainer
## Whom to be towed to. The order is fixed when it opens, so a row never moves under the cursor.

signal closed

const COLUMN := 132.0
const INSET := 14.0


class Row:
	var button: Button
	var height: Label
	var above_ground: Label
	var distance: Label


var _flight: Flight
var _race: Race
var _list: VBoxContainer
var _hint: Label
var _rows: Dictionary[String, Row] = {}


func _init(flight: Flight, race: Race) -> void:
	_flight = flight
	_race = race
	var column := Look.card(self, 0.85, 20.0)
	column.custom_minimum_size.x = 660.0
	Look.label(column, tr("Catch up"), 26)
	_add_heads(column)
	_list = Look.list(column, 226.0)
	_hint = Look.label(column, "", 15)
	for pilot in Roster.around(flight.player.glider.position):
		_add_row(pilot.id)
	NetPilots.pilot_appeared.connect(_add_row.unbind(1))
	NetPilots.pilot_lost.connect(_remove_row)


func _process(_delta: float) -> void:
	var here := _flight.player.glider.position
	for id in _rows:
		var pilot: Dictionary = NetPilots.sample(id)
		var row := _rows[id]
		var joinable := Roster.can_be_joined(pilot)
		row.button.text = Roster.name_of(pilot) + (" · " + tr("bot") if pilot.is_bot else "")
		row.button.focus_mode = FOCUS_ALL if joinable else FOCUS_NONE
		row.button.disabled = not joinable
		row.height.get_parent().modulate.a = 1.0 if joinable else 0.7
		row.height.text = Look.metres(pilot.pos.y)
		row.above_ground.text = tr("away") if pilot.away else tr("on the ground")
		if joinable:
			var ground := _flight.air.terrain.height_at(pilot.pos)
			row.above_ground.text = Look.metres(pilot.pos.y - ground)
		row.distance.text = Look.distance(here.distance_to(pilot.pos))
	var nearest := Roster.nearest_airborne(here)
	_hint.text = tr("Nobody is flying yet.")
	if nearest:
		_hint.text = tr("Enter tows you there, Esc closes.")
		if _race.is_racing():
			_hint.text = tr("A tow takes you out of the race. Esc closes.")
		if get_viewport().gui_get_focus_owner() == null:
			_rows[nearest].button.grab_focus()


func _add_heads(parent: Control) -> void:
	var heads := Look.row(parent)
	var pilot := Look.label(heads, tr("Pilot"), 15, Look.MUTED)
	pilot.size_flags_horizontal = SIZE_EXPAND_FILL
	for caption: String in [tr("Above sea"), tr("Above ground"), tr("Distance")]:
		var head := Look.figure(heads, COLUMN, Look.MUTED)
		head.text = caption
		head.add_theme_font_size_override("font_size", 15)
	# These two line the heads up with the text inside the buttons.
	for at: int in [0, -1]:
		var edge := Control.new()
		edge.custom_minimum_size.x = INSET - 10.0
		heads.add_child(edge)
		heads.move_child(edge, at)


func _add_row(id: String) -> void:
	var row := Row.new()
	row.button = Look.button(_list, "", _on_chosen.bind(id))
	row.button.alignment = HORIZONTAL_ALIGNMENT_LEFT
	var figures := Look.row(row.button)
	Look.pin(figures, Vector2(1.0, 0.5), Vector2(INSET, 0.0))
	row.height = Look.figure(figures, COLUMN)
	row.above_ground = Look.figure(figures, COLUMN)
	row.distance = Look.figure(figures, COLUMN)
	if not NetPilots.is_bot(id):
		var people := _rows.keys().filter(
			func(other: String) -> bool: return not NetPilots.is_bot(other)
		)
		_list.move_child(row.button, people.size())
	_rows[id] = row


func _remove_row(id: String) -> void:
	_rows[id].button.queue_free()
	_rows.erase(id)


func _on_chosen(id: String) -> void:
	_flight.catch_up(id)
	closed.emit()
