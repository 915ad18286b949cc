class_name MatchScreen
extends Control
## A board and the panels beside it, for the live match or a replay. It turns clicks into commands.

## The player has closed the replay.
signal closed

## The panels follow the view and the selection at once, and all else within this time.
const REFRESH_S := 0.1
## The least and the most room that the panels get beside the board, and below it.
const PANEL_WIDTHS := Vector2(340.0, 555.0)
const PANEL_HEIGHTS := Vector2(350.0, 440.0)
const ARROWS := {
	"ui_left": Vector2i.LEFT,
	"ui_right": Vector2i.RIGHT,
	"ui_up": Vector2i.UP,
	"ui_down": Vector2i.DOWN,
}

var _feed: Feed
var _selection := Selection.new()
var _offers: Offers
var _halves := BoxContainer.new()
var _board: PlayField
var _marks := MarkLayer.new()
var _notices: Notices
var _speaker := Speaker.new()
var _inspector := Inspector.new()
var _hand: HandPanel
var _commands: CommandBar
## Each has a method `refresh`.
var _panels: Array[Control] = []
var _dialog: Control
var _last_round := 0
var _last_stage := ""
## What the panels were last refreshed for, and how long ago.
var _shown_view := {}
var _shown_selection := []
var _age_s := 0.0


func _init(feed: Feed) -> void:
	_feed = feed
	_offers = Offers.new(feed, _selection)
	set_anchors_preset(PRESET_FULL_RECT)
	add_child(_speaker)
	add_child(_halves)
	_halves.set_anchors_preset(PRESET_FULL_RECT)
	_add_board(_halves)
	var side := Look.column(_halves)
	side.size_flags_vertical = SIZE_EXPAND_FILL
	_add_panels(side)
	Display.follow(self, _adapt)
	_show_board(feed.seat().get("board", 0))
	if feed.replay == null:
		NetMatch.notified.connect(_on_notified)
		NetMatch.command_undone.connect(_on_command_undone)
		NetMatch.finished.connect(_on_finished)


func _process(delta: float) -> void:
	var view := _feed.view()
	var selection := [_selection.board, _selection.cell, _selection.lifted, _selection.spared]
	_age_s += delta
	if is_same(view, _shown_view) and selection == _shown_selection and _age_s < REFRESH_S:
		return
	if _shown_view and not _feed.replay:
		for title in Cues.between(_shown_view, view, _selection.board):
			_speaker.play(title)
	_shown_view = view
	_shown_selection = selection
	_age_s = 0.0
	if view.round != _last_round and _feed.is_building():
		_last_round = view.round
		_show_board(_feed.seat().board)
	# A finger builds close up, where most of a wave would pass unseen.
	if view.stage != _last_stage and view.stage == "wave" and Display.is_touch:
		_board.show_all()
	_last_stage = view.stage
	for panel in _panels:
		panel.call("refresh")
	_marks.offer = _offers.make()
	_marks.wanted = _notices.requested_cells()
	_inspector.show_offer(_marks.offer)


func _unhandled_key_input(event: InputEvent) -> void:
	var key := (event as InputEventKey).keycode
	if event.is_action_pressed("ui_cancel"):
		_back_out()
	if _dialog or not event.is_pressed() or not (_feed.replay or _feed.result().is_empty()):
		return
	for arrow: String in ARROWS:
		if event.is_action(arrow):
			var next: Vector2i = _selection.cell + ARROWS[arrow]
			_selection.cell = (
				next.clampi(0, Maze.SIZE - 1) if Maze.has(_selection.cell) else Maze.CENTRE
			)
			_reveal_selection()
	if event.is_echo() or _feed.replay:
		return
	if event.is_action("ui_accept"):
		_on_cell_pressed(_selection.cell)
	elif key == KEY_R:
		_commands.toggle_ready()
	elif key == KEY_H and _feed.is_coop() and _feed.is_alive() and Maze.has(_selection.cell):
		_send("highlight", [_selection.cell])
	elif key == KEY_P and _feed.is_alive():
		_send("pause", [not Pause.is_on(_feed.view())])
	elif key == KEY_M:
		Speaker.switch(not Speaker.is_on())
		_notices.post("The sound is on." if Speaker.is_on() else "The sound is off.")
	elif key >= KEY_1 and key <= KEY_5:
		_hand.choose(key - KEY_1)


## The board's size depends on the display alone, so that it never moves under a finger.
func _adapt() -> void:
	var margin := 4.0 if Display.is_small else 8.0
	var room := Display.size - Vector2.ONE * 2.0 * margin
	for side: Side in [SIDE_LEFT, SIDE_TOP, SIDE_RIGHT, SIDE_BOTTOM]:
		_halves.set_offset(side, margin if side < SIDE_RIGHT else -margin)
	if Display.is_upright():
		var panels := clampf(room.y - room.x, PANEL_HEIGHTS.x, PANEL_HEIGHTS.y)
		_board.custom_minimum_size = Vector2(0.0, room.y - panels)
	else:
		var panels := clampf(room.x - room.y, PANEL_WIDTHS.x, PANEL_WIDTHS.y)
		_board.custom_minimum_size = Vector2(room.x - panels, 0.0)
	# It comes last because it lays out at once, which with the old size would squash the board.
	_halves.vertical = Display.is_upright()
	_age_s = REFRESH_S


func _add_board(parent: Control) -> void:
	_board = PlayField.new(_feed)
	_board.cell_pressed.connect(_on_cell_pressed)
	_board.cell_hovered.connect(func(cell: Vector2i) -> void: _marks.hover = cell)
	_board.resized.connect(_reveal_selection, CONNECT_DEFERRED)
	parent.add_child(_board)
	_board.canvas.add_child(_marks)
	_notices = Notices.new(_feed)
	_notices.commanded.connect(_send)
	_board.add_child(_notices)


func _add_panels(side: Control) -> void:
	var players := PlayersPanel.new(_feed, _selection)
	players.board_chosen.connect(_show_board)
	_panels = [
		_notices, Look.add(side, StatusPanel.new(_feed, _selection)), Look.add(side, players)
	]
	_inspector.action_chosen.connect(_take)
	_inspector.parts_hovered.connect(func(cells: Array) -> void: _marks.doomed = cells)
	_inspector.parts_wanted.connect(_on_parts_wanted)
	if _feed.replay:
		var bar := ReplayBar.new(_feed.replay)
		bar.closed.connect(closed.emit)
		Look.add(side, _inspector)
		Look.add(side, bar)
		return
	_hand = HandPanel.new(_feed, _selection)
	_hand.gem_chosen.connect(_on_gem_chosen)
	_commands = CommandBar.new(_feed)
	_commands.commanded.connect(_send)
	_commands.recipes_pressed.connect(func() -> void: _open(RecipeBook.new()))
	_commands.menu_pressed.connect(_open_menu)
	_commands.phrases_pressed.connect(_open_phrases)
	for panel: Control in [_hand, _inspector, _commands]:
		Look.add(side, panel)
	_panels.append_array([_hand, _commands])


func _show_board(index: int) -> void:
	_selection.clear()
	_selection.board = index
	if index != _board.index:
		_board.show_all()
	_board.index = index
	if _feed.replay and not _feed.is_coop():
		_feed.replay.slot = index


## A first click selects, and a second builds.
func _on_cell_pressed(cell: Vector2i) -> void:
	if cell != _selection.cell:
		_selection.cell = cell
	elif _offers.make().default:
		_take(_offers.make().default)


func _on_gem_chosen(cell: Vector2i) -> void:
	_show_board(_feed.seat().board)
	_selection.cell = cell
	_reveal_selection()


func _reveal_selection() -> void:
	if Maze.has(_selection.cell):
		_board.reveal([_selection.cell])


func _on_parts_wanted(cells: Array) -> void:
	_board.reveal(cells + [_selection.cell])


func _take(action: Dictionary) -> void:
	if action.command == Offers.DROP:
		_selection.clear()
		return
	if action.command == Offers.LIFT:
		_selection.lifted = _selection.cell
		return
	if action.command == Offers.SPARE:
		_selection.spared = _selection.sparing(action.args[0])
		return
	if action.command == "move":
		_selection.lifted = Selection.NONE
	_send(action.command, action.args)


func _send(command: String, args: Array) -> void:
	var answer: Dictionary = await NetMatch.command(command, args)
	if not answer.accepted:
		_speaker.play("refusal")
		_notices.post(Words.of_refusal(answer), Look.BAD)


func _back_out() -> void:
	if _dialog:
		_close_dialog()
	elif Maze.has(_selection.lifted):
		_selection.clear()
	elif _feed.replay:
		closed.emit()
	elif _feed.result().is_empty():
		_open_menu()


func _open_menu() -> void:
	var menu := PauseMenu.new(_feed)
	menu.pause_wanted.connect(_send.bind("pause", [true]))
	_open(menu)


func _open_phrases() -> void:
	var book := PhraseBook.new()
	book.said.connect(func(phrase: int) -> void: _send("say", [phrase]))
	_open(book)


func _open(dialog: Control) -> void:
	_close_dialog()
	_dialog = dialog
	dialog.connect("closed", _close_dialog)
	add_child(dialog)


func _close_dialog() -> void:
	if _dialog:
		_dialog.queue_free()
		_dialog = null


func _on_notified(notice: String, data: Variant) -> void:
	var author := _feed.name_of(data.slot)
	var color := Art.PLAYER_COLORS[data.slot]
	_speaker.play("notice")
	match notice:
		"highlighted":
			_marks.add_marker(data.slot, data.cell, author)
		"said":
			_notices.post("%s: %s" % [author, GemsRules.PHRASES[data.phrase]], color)
		"answered":
			_notices.post(author + (" agrees." if data.grants else " keeps the tower."), color)
		"declined":
			_notices.post("%s wants to play on." % author, color)
		"resumed":
			_notices.post("%s has ended the pause." % author, color)
		"fell":
			_notices.post("%s is out." % author, color)


func _on_finished(result: Dictionary) -> void:
	_close_dialog()
	_speaker.play(Cues.of_result(result, _feed.slot()))


func _on_command_undone(answer: Dictionary) -> void:
	_notices.post("A move of yours was taken back. " + Words.of_refusal(answer), Look.BAD)
