class_name PlayersPanel
extends HBoxContainer
## A card for each player. In Last Survivor it has their board, which a click brings up.

signal board_chosen(index: int)

const SMALL_BOARD := 112.0

var _feed: Feed
var _selection: Selection
var _cards: Array[PanelContainer] = []
var _doings: Array[Label] = []
var _lives: Array[Label] = []


func _init(feed: Feed, selection: Selection) -> void:
	_feed = feed
	_selection = selection
	for slot in feed.players().size():
		var card: PanelContainer = Look.add(self, PanelContainer.new())
		card.add_theme_stylebox_override("panel", Look.outlined(Look.CARD, Look.CARD, 9.0, 6.0))
		var column := Look.column(card, 2)
		var top := Look.row(column)
		top.add_theme_constant_override("separation", 3)
		var is_me := slot == feed.slot() and feed.players().size() > 1
		Look.label(
			top, feed.name_of(slot) + (" (you)" if is_me else ""), 15, Art.PLAYER_COLORS[slot]
		)
		if not feed.is_coop():
			Look.icon(top, "heart", 14.0)
			_lives.append(Look.caption(top, "", 15))
			var board := BoardView.new(feed, SMALL_BOARD)
			board.index = slot
			board.size_flags_horizontal = SIZE_SHRINK_CENTER
			board.mouse_default_cursor_shape = CURSOR_POINTING_HAND
			board.cell_pressed.connect(board_chosen.emit.bind(slot).unbind(1))
			column.add_child(board)
		_cards.append(card)
		_doings.append(Look.label(column, "", 13))


func refresh() -> void:
	for slot in _cards.size():
		var doing := Words.of_seat(_feed, slot)
		_doings[slot].text = doing
		_doings[slot].modulate = {"ready": Look.GOOD, "away": Look.BAD}.get(doing, Look.MUTED)
	for slot in _lives.size():
		_lives[slot].text = str(_feed.view().boards[slot].lives)
		var style: StyleBoxFlat = _cards[slot].get_theme_stylebox("panel")
		var rim := Art.PLAYER_COLORS[slot] if slot == _selection.board else Look.CARD
		if style.border_color != rim:
			style.border_color = rim
