class_name HandPanel
extends PanelContainer
## This round's five: those on the board, the next one, and the backs of the rest.

signal gem_chosen(cell: Vector2i)

const SLOT := Look.TARGET

var _feed: Feed
var _selection: Selection
var _tray := Control.new()
var _advice: Label
## What the tray was last drawn for.
var _shown := []


func _init(feed: Feed, selection: Selection) -> void:
	_feed = feed
	_selection = selection
	var row := Look.row(self)
	_tray.custom_minimum_size = Vector2(SLOT * GemsRules.GEMS_A_ROUND, SLOT)
	_tray.size_flags_vertical = SIZE_SHRINK_CENTER
	_tray.texture_filter = TEXTURE_FILTER_LINEAR_WITH_MIPMAPS
	_tray.hide()
	_tray.draw.connect(_draw_tray)
	_tray.gui_input.connect(_on_tray_input)
	row.add_child(_tray)
	_advice = Look.paragraph(row, "", 15, Look.TEXT)


func refresh() -> void:
	_tray.visible = _feed.is_building() and not _feed.seat().is_resolved
	_advice.text = Words.advice(_feed, _selection.board, Display.is_touch, Display.is_small)
	# Without the tray a line is enough, and the inspector can use the rest.
	_advice.get_parent().custom_minimum_size.y = 0.0 if Display.is_small else SLOT
	var shown := [
		_feed.seat(), _feed.view().boards[_feed.seat().get("board", 0)].towers, _selection.cell
	]
	if _tray.visible and shown != _shown:
		_shown = shown
		_tray.queue_redraw()


## Selects the five's gem of that number, from 0, if it is on the board.
func choose(number: int) -> void:
	if _tray.visible and number < _feed.seat().five.size():
		gem_chosen.emit(_feed.seat().five.keys()[number])


func _draw_tray() -> void:
	var seat := _feed.seat()
	var cells: Array = seat.five.keys()
	for number in GemsRules.GEMS_A_ROUND:
		var frame := Rect2(number * SLOT, 0.0, SLOT, SLOT).grow(-2.0)
		var is_next := number == cells.size() and seat.has("next")
		var is_selected: bool = number < cells.size() and cells[number] == _selection.cell
		var rim := Look.ACCENT if is_next else Look.TEXT if is_selected else Look.NIGHT
		_tray.draw_style_box(Look.outlined(Look.NIGHT, rim), frame)
		var gem: Dictionary = seat.next if is_next else {}
		if number < cells.size():
			gem = seat.five[cells[number]]
		Art.stamp_gem(_tray, gem, frame.get_center(), SLOT * 0.7)
		if seat.unplaced == 0 and number < cells.size():
			if Choices.at(_feed.view(), _feed.options(), _feed.slot(), cells[number]).size() > 1:
				Art.stamp(
					_tray, "spark", frame.position + Vector2(SLOT - 11.0, 7.0), 20.0, Look.ACCENT
				)


func _on_tray_input(event: InputEvent) -> void:
	if event is InputEventMouseButton and event.pressed and event.button_index == MOUSE_BUTTON_LEFT:
		choose(int(event.position.x / SLOT))
