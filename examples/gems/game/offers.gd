class_name Offers
extends RefCounted
## Says what is in the selected cell, and what the player could do there at which price. With no
## cell selected, it says what each player did in the last wave.

## These stand for a command, in the actions that only change the selection.
const LIFT := "lift"
const DROP := "drop"
const SPARE := "spare"


class Offer:
	var cell := Selection.NONE
	var title := ""
	var lines: Array[String] = []
	## The gem whose reach is shown, and the picture of what would be put down.
	var gem := {}
	var ghost := ""
	var new_route := PackedInt32Array()
	var blocks := false
	## Each has `text`, `price`, `is_open`, `command`, `args`, and the `parts` that it uses up.
	var actions: Array[Dictionary] = []
	## The one that a second click takes, or {}.
	var default := {}


var _feed: Feed
var _selection: Selection
var _offer: Offer
var _board: Dictionary
## The last grid for which a route was sought, which takes milliseconds, and that route.
var _tried := PackedByteArray()
var _route := PackedInt32Array()


func _init(feed: Feed, selection: Selection) -> void:
	_feed = feed
	_selection = selection


func make() -> Offer:
	var view := _feed.view()
	var cell := _selection.cell
	_offer = Offer.new()
	_offer.cell = cell
	_board = view.boards[_selection.board]
	if not Maze.has(cell):
		if "report" in view:
			_offer.title = "Contributions to wave %d" % view.report.round
			_offer.lines = Words.of_tally(view.report.wave, _feed)
		return _offer
	if cell in _board.towers:
		_describe_tower(_board.towers[cell])
	elif Board.content(_board, cell) == Maze.Cell.GEM:
		for slot: int in view.seats.size():
			if view.seats[slot].board == _selection.board and cell in view.seats[slot].five:
				_describe_new_gem(slot, view.seats[slot].five[cell])
	elif cell in Maze.CHECKPOINTS:
		_offer.title = "Checkpoint"
		_offer.lines.append("Enemies pass these in turn, from the portal to the castle.")
	else:
		_describe_ground()
	if _feed.is_coop() and _feed.is_alive() and view.seats.size() > 1:
		_add("Highlight", "highlight", [cell])
	return _offer


func _may_build() -> bool:
	return _feed.is_building() and _feed.seat().board == _selection.board


func _add(text: String, command: String, args: Array, price := 0, parts := []) -> Dictionary:
	var action := {"text": text, "command": command, "args": args, "price": price, "parts": parts}
	action.is_open = price <= _feed.seat().get("allowance", _board.gold)
	_offer.actions.append(action)
	return action


func _describe_gem(gem: Dictionary) -> void:
	_offer.gem = gem
	_offer.title = Catalog.name_of(gem)
	_offer.lines.append(Words.of_gem(gem))


func _describe_tower(tower: Dictionary) -> void:
	_describe_gem(tower)
	_offer.lines.append(Words.of_origin(tower, _feed))
	if _may_build() and tower.polish < Catalog.MAX_POLISH:
		var price := Catalog.polish_price(tower)
		_add("Polish: +%d%% damage" % Catalog.POLISH_PERCENT, "polish", [_offer.cell, price], price)


func _describe_new_gem(slot: int, gem: Dictionary) -> void:
	_describe_gem(gem)
	if slot != _feed.slot():
		_offer.lines.append("One of the five of %s, who alone decides on it." % _feed.name_of(slot))
	elif _feed.seat().unplaced == 0 and _may_build():
		var choices := _choices(_selection.spared)
		for choice: Dictionary in choices:
			_add_choice(choice)
		_add_swaps(choices)


func _choices(spared: Array) -> Array:
	return Choices.at(_feed.view(), _feed.options(), _feed.slot(), _offer.cell, spared)


func _add_choice(choice: Dictionary) -> void:
	var text: String = ["Keep", "Merge into", "Craft", "Merge four into"][choice.parts.size()]
	text += " " + Catalog.name_of(choice)
	if choice.locked:
		var tower: Dictionary = _board.towers[choice.locked[0]]
		var request := "%s: ask %s for their %s" % [text, _feed.name_of(tower.owner), tower.kind]
		var action := _add(request, "request", [choice.locked[0]], choice.price, choice.parts)
		var asker: int = tower.get("asked_by", tower.get("granted_to", -1))
		if asker >= 0:
			action.text += " (asked)" if asker == _feed.slot() else " (an ally was first)"
			action.is_open = false
		return
	var towers := _towers_of([choice]).size()
	if towers:
		text += ", using up %s" % Words.count(towers, "tower")
	_add(text, "keep", [_offer.cell, choice.parts, choice.price], choice.price, choice.parts)


## For each tower that these choices would use up, and for which another could stand in.
func _add_swaps(choices: Array) -> void:
	for cell: Vector2i in _towers_of(choices):
		if _choices(_selection.sparing(cell)) != choices:
			_add(
				"Use another %s than that one" % _board.towers[cell].kind, SPARE, [cell], 0, [cell]
			)


func _towers_of(choices: Array) -> Array[Vector2i]:
	var cells: Array[Vector2i] = []
	for choice: Dictionary in choices:
		for part: Vector2i in choice.parts:
			if part in _board.towers and part not in cells:
				cells.append(part)
	return cells


func _describe_ground() -> void:
	var cell := _offer.cell
	var is_stone := Board.has_stone(_board, cell)
	_offer.title = "Stone" if is_stone else "Free ground"
	if not _may_build():
		return
	if Board.has_stone(_board, _selection.lifted):
		_offer_move()
		return
	if _feed.seat().unplaced > 0 and (is_stone or _try_route(Selection.NONE)):
		_offer.gem = _feed.seat().next
		_offer.ghost = _offer.gem.kind
		_offer.default = _add("Place %s here" % Catalog.name_of(_offer.gem), "place", [cell])
	if is_stone:
		var price := Board.removal_price(_board)
		_add("Remove", "remove", [cell, price], price)
		_add("Move", LIFT, [], Board.move_price(_board))


func _offer_move() -> void:
	if Board.has_stone(_board, _offer.cell):
		_offer.lines.append("Select a free cell for the stone.")
	elif _try_route(_selection.lifted):
		var price := Board.move_price(_board)
		var args := [_selection.lifted, _offer.cell, price]
		_offer.ghost = "stone"
		_offer.default = _add("Move the stone here", "move", args, price, [_selection.lifted])
	_add("Leave the stone", DROP, [])


## Shows the route as it would be with the selected cell filled, and returns whether there is one.
func _try_route(freed: Vector2i) -> bool:
	var grid: PackedByteArray = _board.grid.duplicate()
	grid[Maze.index_of(_offer.cell)] = Maze.Cell.GEM
	if Maze.has(freed):
		grid[Maze.index_of(freed)] = Maze.Cell.FREE
	if grid != _tried:
		_tried = grid
		_route = Maze.route(grid)
	var change: int = _route.size() - _board.route.size()
	_offer.blocks = _route.is_empty()
	if _offer.blocks:
		_offer.lines.append(Words.REFUSALS.BLOCKS_ROUTE)
	elif change:
		_offer.new_route = _route
		_offer.lines.append("The route would be %d cells (%+d)." % [_route.size() - 1, change])
	else:
		_offer.lines.append("The route would stay %d cells long." % (_route.size() - 1))
	return not _offer.blocks
