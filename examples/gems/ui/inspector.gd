class_name Inspector
extends PanelContainer
## Shows an offer: what is in the selected cell, and a button with a price for each action.

signal action_chosen(action: Dictionary)
## The cells that the action under the mouse would use up.
signal parts_hovered(cells: Array)

## The buttons rest after a press, or the second half of a double click would buy the next thing.
const REST_MS := 400

var _resting_until := 0
var _list: Control
## What the list shows. Views come ten times a second, and a button must outlast a click.
var _shown := []


func _init() -> void:
	size_flags_vertical = SIZE_EXPAND_FILL
	_list = Look.list(self, 0.0)


func show_offer(offer: Offers.Offer) -> void:
	var is_resting := Time.get_ticks_msec() < _resting_until
	var shown := [offer.title, offer.lines, offer.actions, is_resting]
	if shown == _shown:
		return
	_shown = shown
	parts_hovered.emit([])
	Look.clear(_list)
	if offer.title.is_empty():
		Look.paragraph(_list, "Click a cell to see what is there.")
		return
	var top := Look.row(_list)
	if offer.gem and not offer.ghost:
		Look.icon(top, offer.gem.kind, 28.0)
	Look.label(top, offer.title, 19)
	for line in offer.lines:
		Look.paragraph(_list, line, 14, Look.BAD if offer.blocks else Look.MUTED)
	for action in offer.actions:
		var text: String = action.text + (" · %d gold" % action.price if action.price else "")
		var button := Look.tool(_list, text, _on_pressed.bind(action))
		button.alignment = HORIZONTAL_ALIGNMENT_LEFT
		button.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
		button.disabled = is_resting or not action.is_open
		button.mouse_entered.connect(parts_hovered.emit.bind(action.parts))
		button.mouse_exited.connect(parts_hovered.emit.bind([]))


func _on_pressed(action: Dictionary) -> void:
	if Time.get_ticks_msec() >= _resting_until:
		_resting_until = Time.get_ticks_msec() + REST_MS
		action_chosen.emit(action)
