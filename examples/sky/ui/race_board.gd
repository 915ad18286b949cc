class_name RaceBoard
extends PanelContainer
## The race in a corner: the invitation, then the standings, then the result. It takes no keys, so
## the pilot flies on while reading it.

const RESULT_S := 30.0
## With more racers than this, the first and the player's own row are shown.
const MAX_ROWS := 8
const STATUSES := {
	"landed": "landed",
	"crashed": "crashed",
	"towed": "towed",
	"gave_up": "gave up",
	"too_slow": "out of time",
	"refused": "time refused",
	"left": "left",
}

## Brings back the last result, with every row.
var recalls := false

var _race: Race
var _flight: Flight
var _title: Label
var _table := GridContainer.new()
var _facts: Label
var _hint: Label
## The rows in the table, each as `[place, id, name, figure, color]`.
var _rows: Array[Array] = []


func _init(race: Race, flight: Flight) -> void:
	_race = race
	_flight = flight
	size_flags_horizontal = SIZE_SHRINK_BEGIN
	var column := Look.card(self, 0.7, 14.0)
	column.add_theme_constant_override("separation", 4)
	column.custom_minimum_size.x = 270.0
	_title = Look.label(column, "", 20, Look.ACCENT)
	_table.columns = 4
	_table.add_theme_constant_override("h_separation", 8)
	_table.add_theme_constant_override("v_separation", 0)
	column.add_child(_table)
	_facts = Look.label(column, "", 15, Look.MUTED)
	_hint = Look.label(column, "", 15)


func _process(_delta: float) -> void:
	var is_fresh: bool = NetZone.zone_time() < _race.ended_at + RESULT_S
	visible = true
	_facts.text = ""
	_hint.text = ""
	if _race.is_calling():
		_show_invitation()
	elif _race.is_on():
		_show_standings()
	elif _race.course == null and _race.result and (is_fresh or recalls):
		_title.text = tr("Race result")
		_hint.text = tr("R calls the next race.")
		_fill(_rows_of(_race.result.standings, _race.result.gates))
	else:
		visible = false
	_facts.visible = not _facts.text.is_empty()
	_hint.visible = not _hint.text.is_empty()
	_table.visible = not _rows.is_empty()


func _show_invitation() -> void:
	_title.text = tr("A race starts in %d s") % ceili(_race.join_time_left())
	var course := _race.course
	_facts.text = tr("Gates: %d · %s") % [course.gate_count(), Look.distance(course.length())]
	_hint.text = tr("You fly on. R joins.") if _race.has_declined else tr("R joins, N declines.")
	if _race.has_joined:
		_hint.text = tr("You are in. R backs out.")
	var rows: Array[Array] = []
	for entrant in _race.joined():
		rows.append(["", entrant.id, Roster.name_of(entrant), ""])
	_fill(rows)


func _show_standings() -> void:
	var seconds := maxf(_race.clock(), 0.0)
	_title.text = tr("Race · %s") % Look.minutes(seconds)
	_facts.text = tr("Time left: %s") % Look.minutes(ceilf(NetMatch.view.limit / 1000.0 - seconds))
	if NetMatch.phase == NetMatch.PHASE_RECOVERING:
		_hint.text = tr("Waiting for the judge. Your times are kept.")
	elif _race.can_be_called():
		_hint.text = tr("Only bots still fly. R calls the next race.")
	elif NetMatch.slot < 0:
		_hint.text = tr("You can join the next race.")
	_fill(_rows_of(NetMatch.view.standings, _race.course.gate_count()))


func _rows_of(standings: Array, gates: int) -> Array[Array]:
	var rows: Array[Array] = []
	for row: Dictionary in standings:
		var figure := "%d/%d" % [row.gates, gates]
		if row.status == "finished":
			figure = Look.race_time(row.time)
		elif row.status in STATUSES:
			figure = "%s · %s" % [tr(STATUSES[row.status]), figure]
		elif NetZone.is_away(row.id):
			figure = "%s · %s" % [tr("away"), figure]
		var place := str(row.place) if row.gates > 0 else "–"
		rows.append([place, row.id, Roster.name_of(row), figure])
	return rows


func _fill(all_rows: Array[Array]) -> void:
	var rows := all_rows if recalls else all_rows.slice(0, MAX_ROWS)
	for row: Array in all_rows.slice(rows.size()):
		if row[1] == NetZone.my_id:
			rows[-1] = row
	for row: Array in rows:
		row.append(_flight.color_of(row[1]))
	if rows == _rows:
		return
	_rows.assign(rows)
	Look.clear(_table)
	for row in _rows:
		var color := Look.ACCENT if row[1] == NetZone.my_id else Look.TEXT
		Look.label(_table, row[0], 16, Look.MUTED)
		Look.swatch(_table, row[4])
		var pilot_name := Look.label(_table, row[2], 16, color)
		pilot_name.size_flags_horizontal = SIZE_EXPAND_FILL
		pilot_name.text_overrun_behavior = TextServer.OVERRUN_TRIM_ELLIPSIS
		pilot_name.custom_minimum_size.x = 100.0
		Look.label(_table, row[3], 16, color).horizontal_alignment = HORIZONTAL_ALIGNMENT_RIGHT
