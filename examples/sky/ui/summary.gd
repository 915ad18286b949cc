class_name Summary
extends PanelContainer
## How the flight ended, and the two ways to go on.

signal closed

const TITLES := {
	Glider.Outcome.LANDED: "Nice landing!",
	Glider.Outcome.CRASHED: "Crashed",
	Glider.Outcome.FAILED_LAUNCH: "The launch failed",
}
const TIPS := {
	Glider.Outcome.CRASHED: "Land slowly, on level and dry ground.",
	Glider.Outcome.FAILED_LAUNCH: "Hold W or ↑ until the wing lifts you.",
}

var _flight: Flight
var _nearby: Button
var _to_launch: Button


func _init(flight: Flight) -> void:
	_flight = flight
	var outcome := flight.player.glider.outcome
	var column := Look.card(self, 0.85, 28.0)
	column.custom_minimum_size.x = 400.0
	Look.centered(column, tr(TITLES[outcome]), 32)
	if outcome in TIPS:
		Look.centered(column, tr(TIPS[outcome]), 17, Look.MUTED)
	if outcome != Glider.Outcome.FAILED_LAUNCH:
		_figure(column, tr("Time in the air"), Look.minutes(flight.airtime))
		_figure(column, tr("Distance flown"), Look.distance(flight.distance))
		_figure(column, tr("Highest point"), Look.metres(flight.highest))
	column.add_child(HSeparator.new())
	_nearby = Look.button(column, tr("Continue nearby"), _on_continue_nearby)
	_to_launch = Look.button(column, tr("To launch"), _on_to_launch)


func _process(_delta: float) -> void:
	_nearby.visible = not _nearest().is_empty()
	if get_viewport().gui_get_focus_owner() == null:
		(_nearby if _nearby.visible else _to_launch).grab_focus()


## A key that was held for the landing must not repeat its way through the buttons.
func _input(event: InputEvent) -> void:
	if event.is_echo():
		get_viewport().set_input_as_handled()


func _figure(parent: Control, caption: String, value: String) -> void:
	var row := Look.row(parent)
	Look.label(row, caption, 18, Look.MUTED).size_flags_horizontal = SIZE_EXPAND_FILL
	Look.label(row, value)


func _nearest() -> String:
	return Roster.nearest_airborne(_flight.player.glider.position)


func _on_continue_nearby() -> void:
	_flight.catch_up(_nearest())
	closed.emit()


func _on_to_launch() -> void:
	_flight.go_to_launch()
	closed.emit()
