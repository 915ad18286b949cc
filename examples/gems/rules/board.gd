class_name Board
extends RefCounted
## Building on one board, which is a Dictionary in the match's state.

const LIVES := 20
const GOLD := 30
const REMOVAL_PRICE := 10
const MOVE_PRICE := 15
## Each stone that is removed or moved makes the next in that round dearer.
const SURCHARGE := 5
const DIAGONALS: Array[Vector2i] = [
	Vector2i(-1, -1), Vector2i(1, -1), Vector2i(1, 1), Vector2i(-1, 1)
]


static func create() -> Dictionary:
	var board := {"grid": Maze.empty_grid(), "route": Maze.straight_route(), "towers": {}}
	board.merge({"enemies": {}, "lives": LIVES, "gold": GOLD, "stone_works": 0, "spawned": 0})
	return board


## Begins four diagonal walls, which leave the route and the cells around the centre free.
static func lay_stones(board: Dictionary, count: int) -> void:
	for number in count:
		petrify(board, Maze.CENTRE + DIAGONALS[number % 4] * (2 + number / 4))


static func content(board: Dictionary, cell: Vector2i) -> Maze.Cell:
	return board.grid[Maze.index_of(cell)]


static func has_stone(board: Dictionary, cell: Vector2i) -> bool:
	return Maze.has(cell) and content(board, cell) == Maze.Cell.STONE


static func removal_price(board: Dictionary) -> int:
	return REMOVAL_PRICE + SURCHARGE * board.stone_works


static func move_price(board: Dictionary) -> int:
	return MOVE_PRICE + SURCHARGE * board.stone_works


## Fills a cell, and returns "" or why it can't. After a refusal the board must be thrown away, as
## `reject` does. A gem may take a stone's place, so a crowded board always has room.
static func fill(board: Dictionary, cell: Vector2i, with: Maze.Cell) -> String:
	if not Maze.has(cell) or cell in Maze.CHECKPOINTS:
		return "BAD_CELL"
	if content(board, cell) >= with:
		return "TAKEN"
	board.grid[Maze.index_of(cell)] = with
	if Maze.index_of(cell) in board.route:
		board.route = Maze.route(board.grid)
	return "BLOCKS_ROUTE" if board.route.is_empty() else ""


static func clear(board: Dictionary, cell: Vector2i) -> void:
	board.grid[Maze.index_of(cell)] = Maze.Cell.FREE
	board.route = Maze.route(board.grid)


static func petrify(board: Dictionary, cell: Vector2i) -> void:
	board.grid[Maze.index_of(cell)] = Maze.Cell.STONE
	board.towers.erase(cell)


## The cell nearest to the centre that has no gem and is off the route, so that it changes no maze.
## A stone's is taken only if no other is left.
static func spare_cell(board: Dictionary) -> Vector2i:
	var costs := PackedInt32Array()
	for index in Maze.SIZE * Maze.SIZE:
		var distance := Maze.cell_at(index).distance_squared_to(Maze.CENTRE)
		costs.append(distance + 1000 * board.grid[index])
	for index: int in board.route:
		costs[index] = 9000
	return Maze.cell_at(costs.find(Array(costs).min()))
