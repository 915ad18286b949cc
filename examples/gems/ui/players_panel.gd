class_name PlayersPanel
extends HBoxContainer
## A card for each player. In Last Survivor a click on it brings up their board.

signal board_chosen(index: int)

const SMALL_BOARD := 112.0

var _feed: Feed
var _selection: Selection
var _cards: Array[PanelContainer] = []
var _names: Array[Label] = []
var _boards: Array[BoardView] = []
var _doings: Array[Label] = []
var _lives: Array[Label] = []


func _init(feed: Feed, selection: Selection) -> void:
	_feed = feed
	_selection = selection
	for slot in feed.players().size():
		_add_card(slot)
	Display.follow(self, _adapt)


func refresh() -> void:
	for slot in _cards.size():
		var doing := Words.of_seat(_feed, slot)
		_doings[slot].text = doing
		var word := doing.get_slice(" ", 0)
		_doings[slot].modulate = {"ready": Look.GOOD, "away": Look.BAD}.get(word, Look.MUTED)
	for slot in _lives.size():
		_lives[slot].text = str(_feed.view().boards[slot].lives)
		var style: StyleBoxFlat = _cards[slot].get_theme_stylebox("panel")
		var rim := Art.PLAYER_COLORS[slot] if slot == _selection.board else Look.CARD
		if style.border_color != rim:
			style.border_color = rim


func _add_card(slot: int) -> void:
	var card: PanelContainer = Look.target(self, PanelContainer.new())
	card.add_theme_stylebox_override("panel", Look.outlined(Look.CARD, Look.CARD, 6.0, 3.0))
	var column := Look.column(card, 0)
	var top := Look.row(column)
	top.add_theme_constant_override("separation", 2)
	_names.append(Look.label(top, "", 15, Art.PLAYER_COLORS[slot]))
	if not _feed.is_coop():
		Look.icon(top, "heart", 12.0)
		_lives.append(Look.caption(top, "", 15))
		var board := BoardView.new(_feed)
		board.index = slot
		board.custom_minimum_size = Vector2.ONE * SMALL_BOARD
		board.size_flags_horizontal = SIZE_SHRINK_CENTER
		board.mouse_filter = MOUSE_FILTER_IGNORE
		column.add_child(board)
		_boards.append(board)
		card.mouse_default_cursor_shape = CURSOR_POINTING_HAND
		card.gui_input.connect(_on_card_input.bind(slot))
	_cards.append(card)
	_doings.append(Look.label(column, "", 13))


func _adapt() -> void:
	var has_company := _cards.size() > 1
	visible = has_company or not Display.is_small
	for slot in _names.size():
		_names[slot].text = _feed.name_of(slot)
		if slot == _feed.slot() and has_company:
			_names[slot].text = "You" if Display.is_small else _feed.name_of(slot) + " (you)"
	for board in _boards:
		board.visible = not Display.is_small


func _on_card_input(event: InputEvent, slot: int) -> void:
	if event is InputEventMouseButton and event.pressed and event.button_index == MOUSE_BUTTON_LEFT:
		board_chosen.emit(slot)
