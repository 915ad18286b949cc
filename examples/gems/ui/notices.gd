class_name Notices
extends VBoxContainer
## What lies over the board: trouble with the link, a pause and a request above, and lines below.

signal commanded(command: String, args: Array)

const SHOWN_S := 4.0
const MAX_LINES := 5
const MAX_LINES_IF_SMALL := 2
const MARGIN := 6.0

var _feed: Feed
var _trouble: Label
var _pause: Label
var _agree: Button
var _oppose: Button
var _question: Label
## The cell and the asker of the request that is shown.
var _request := []
var _lines: Control


func _init(feed: Feed) -> void:
	_feed = feed
	mouse_filter = MOUSE_FILTER_IGNORE
	set_anchors_and_offsets_preset(PRESET_FULL_RECT, PRESET_MODE_MINSIZE, int(MARGIN))
	_trouble = Look.heading(_card(self, Look.BAD), "", 16)
	var row := _card(self, Look.ACCENT)
	_pause = Look.paragraph(row, "", 16, Look.TEXT)
	_agree = _button(row, "Agree", commanded.emit.bind("pause", [true]), true)
	_oppose = _button(row, "", commanded.emit.bind("pause", [false]), false)
	row = _card(self, Look.ACCENT)
	_question = Look.paragraph(row, "", 16, Look.TEXT)
	for grants: bool in [true, false]:
		_button(row, "Grant" if grants else "Refuse", _answer.bind(grants), grants)
	_lines = Look.column(self, 4)
	_lines.alignment = ALIGNMENT_END
	_lines.size_flags_vertical = SIZE_EXPAND_FILL
	_lines.mouse_filter = MOUSE_FILTER_IGNORE
	# Each has the width that suited the board as it was.
	Display.follow(self, Look.clear.bind(_lines))


func refresh() -> void:
	_trouble.text = "" if _feed.replay else _current_trouble()
	_trouble.get_parent().get_parent().visible = _trouble.text != ""
	_refresh_pause()
	_request = []
	var towers: Dictionary = _feed.view().boards[0].towers
	for cell: Vector2i in towers:
		var tower: Dictionary = towers[cell]
		if "asked_by" in tower and tower.owner == _feed.slot() and _request.is_empty():
			_request = [cell, tower.asked_by]
			var names := [_feed.name_of(tower.asked_by), Catalog.name_of(tower)]
			_question.text = "%s asks to use up your %s." % names
	_question.get_parent().get_parent().visible = not _request.is_empty()


## The tower that an ally is asking for, in a list that may be empty.
func requested_cells() -> Array:
	return _request.slice(0, 1)


func post(text: String, color := Look.TEXT) -> void:
	if _lines.get_child_count() >= (MAX_LINES_IF_SMALL if Display.is_small else MAX_LINES):
		_lines.get_child(0).free()
	var row := _card(_lines, Look.CONTROL)
	var card: Control = row.get_parent()
	card.size_flags_horizontal = SIZE_SHRINK_BEGIN
	var line := Look.caption(row, text, 16, color)
	# The board's own button keeps the corner.
	var room := get_parent_area_size().x - Look.TARGET - 7.0 * MARGIN
	line.custom_minimum_size.x = minf(line.get_minimum_size().x + 1.0, room)
	line.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
	var fade := card.create_tween()
	fade.tween_property(card, "modulate:a", 0.0, 0.5).set_delay(SHOWN_S)
	fade.tween_callback(card.queue_free)


func _refresh_pause() -> void:
	_pause.text = Words.of_pause(_feed)
	_pause.get_parent().get_parent().visible = _pause.text != ""
	if _pause.text:
		var pause: Dictionary = _feed.view().pause
		var has_voted: bool = _feed.slot() in pause.votes
		_agree.visible = _feed.is_alive() and not pause.is_on and not has_voted
		_oppose.visible = _feed.is_alive() and (not pause.is_on or pause.left == Pause.OPEN_ENDED)
		_oppose.text = "Resume" if pause.is_on else "Withdraw" if has_voted else "Play on"


func _button(row: Control, text: String, pressed: Callable, is_primary: bool) -> Button:
	var button := Look.tool(row, text, pressed, is_primary)
	button.size_flags_horizontal = SIZE_FILL
	button.size_flags_vertical = SIZE_SHRINK_CENTER
	button.mouse_filter = MOUSE_FILTER_STOP
	return button


func _current_trouble() -> String:
	if NetZone.is_reconnecting:
		return "Reconnecting… Your place is kept."
	if NetMatch.phase == "recovering":
		return "The match is being recovered…"
	return "The server can't save just now. Play goes on." if NetMatch.is_storage_down else ""


func _card(parent: Control, rim: Color) -> Control:
	var card := PanelContainer.new()
	card.add_theme_stylebox_override("panel", Look.outlined(Color(Look.NIGHT, 0.88), rim))
	card.mouse_filter = MOUSE_FILTER_IGNORE
	parent.add_child(card)
	var row := Look.row(card)
	row.mouse_filter = MOUSE_FILTER_IGNORE
	return row


func _answer(grants: bool) -> void:
	commanded.emit("answer", _request + [grants])
