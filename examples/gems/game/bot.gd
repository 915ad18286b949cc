class_name Bot
extends RefCounted
## A modest player, for games that play by themselves. It knows only its own view.

## Its maze has four walls from the centre to the edges, so that most legs of the route cross the
## centre. They run diagonally this far, and then straight on, past the checkpoints in the corners.
const BEND := 12
const WALLS := {
	Vector2i(-1, -1): Vector2i.UP,
	Vector2i(1, -1): Vector2i.UP,
	Vector2i(1, 1): Vector2i.RIGHT,
	Vector2i(-1, 1): Vector2i.LEFT,
}
## Between the walls stand baffles at these distances, with a gap at alternate ends.
const BAFFLES: Array[int] = [3, 5, 7, 9, 11]


## The next command as its name and arguments, or [] if there is nothing to do.
static func next_move(view: Dictionary, options: Dictionary, slot: int) -> Array:
	var seat: Dictionary = view.seats[slot]
	var board: Dictionary = view.boards[seat.board]
	if view.stage != "build" or seat.is_ready or board.lives == 0:
		return []
	if seat.unplaced > 0:
		return ["place", [_cell_for(seat, board)]]
	if not seat.is_resolved:
		return ["keep", _best_choice(view, options, slot)]
	for cell: Vector2i in board.towers:
		var tower: Dictionary = board.towers[cell]
		var price := Catalog.polish_price(tower)
		var is_worth_it: bool = _worth(tower) > 3 * price and tower.polish < Catalog.MAX_POLISH
		if tower.owner == slot and is_worth_it and seat.get("allowance", board.gold) > 2 * price:
			return ["polish", [cell, price]]
	return ["ready", [true]]


## The best gem so far goes near the centre, even on a stone, and the others extend the maze.
static func _cell_for(seat: Dictionary, board: Dictionary) -> Vector2i:
	var is_better := func(other: Dictionary) -> bool: return _worth(seat.next) > _worth(other)
	var is_best: bool = seat.five.values().all(is_better)
	var cells := plan()
	if is_best:
		cells.sort_custom(
			func(a: Vector2i, b: Vector2i) -> bool:
				return a.distance_squared_to(Maze.CENTRE) < b.distance_squared_to(Maze.CENTRE)
		)
	for cell in cells:
		var trial := {"grid": board.grid.duplicate(), "route": board.route}
		if not Board.fill(trial, cell, Maze.Cell.GEM if is_best else Maze.Cell.STONE):
			return cell
	return Board.spare_cell(board)


## The cells of its maze, in the order of building.
static func plan() -> Array[Vector2i]:
	var cells: Array[Vector2i] = []
	for distance in range(1, Maze.CENTRE.x + 1):
		for diagonal: Vector2i in WALLS:
			var straight: Vector2i = WALLS[diagonal] * maxi(distance - BEND, 0)
			cells.append(Maze.CENTRE + diagonal * mini(distance, BEND) + straight)
	for distance in BAFFLES:
		var gap := (distance - 2) * (1 if distance % 4 == 1 else -1)
		for out: Vector2i in [Vector2i.LEFT, Vector2i.UP, Vector2i.RIGHT, Vector2i.DOWN]:
			for along in range(1 - distance, distance):
				if along != gap:
					cells.append(Maze.CENTRE + out * distance + Vector2i(-out.y, out.x) * along)
	return cells


static func _best_choice(view: Dictionary, options: Dictionary, slot: int) -> Array:
	var board: Dictionary = view.boards[view.seats[slot].board]
	var gold: int = view.seats[slot].get("allowance", board.gold)
	var best := []
	var best_gain := -INF
	for cell: Vector2i in view.seats[slot].five:
		for choice: Dictionary in Choices.at(view, options, slot, cell):
			var gain := _worth(choice) / maxf(cell.distance_to(Maze.CENTRE), 5.0) * 5.0
			for part: Vector2i in choice.parts:
				gain -= _worth(board.towers[part]) if part in board.towers else 0.0
			if gain > best_gain and choice.price <= gold and choice.locked.is_empty():
				best = [cell, choice.parts, choice.price]
				best_gain = gain
	return best


static func _worth(gem: Dictionary) -> float:
	var kind: Dictionary = Catalog.KINDS[gem.kind]
	var crowd: float = sqrt(kind.get("targets", 2 if "splash" in kind else 1))
	var damage: float = Catalog.strength(gem, "damage") * crowd * GemsRules.TICK_RATE / kind.reload
	return (damage + 2.0 * Catalog.strength(gem, "poison")) * kind.reach / 3600.0
