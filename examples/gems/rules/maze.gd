class_name Maze
extends RefCounted
## The board's grid, and the enemies' way through it.
##
## The search is written out, in ints, because a replay must find the same one of several equally
## short routes in every version of the engine.

enum Cell { FREE, STONE, GEM }

const SIZE := 37
const CENTRE := Vector2i(18, 18)
## From the portal to the castle.
const CHECKPOINTS: Array[Vector2i] = [
	Vector2i(4, 4),
	Vector2i(4, 18),
	Vector2i(32, 18),
	Vector2i(32, 4),
	Vector2i(18, 4),
	Vector2i(18, 32),
	Vector2i(32, 32),
]
## Distances are in thousandths of a cell.
const UNIT := 1000

## The search's grid has a solid rim, so that it needs no check of bounds.
const _WIDTH := SIZE + 2
const _STEPS: Array[int] = [1, _WIDTH, -1, -_WIDTH]


static func empty_grid() -> PackedByteArray:
	var grid := PackedByteArray()
	grid.resize(SIZE * SIZE)
	return grid


static func has(cell: Vector2i) -> bool:
	return cell.x >= 0 and cell.y >= 0 and cell.x < SIZE and cell.y < SIZE


static func index_of(cell: Vector2i) -> int:
	return cell.y * SIZE + cell.x


static func cell_at(index: int) -> Vector2i:
	return Vector2i(index % SIZE, index / SIZE)


## The index of each cell on the shortest way past all checkpoints, or nothing if there is none.
static func route(grid: PackedByteArray) -> PackedInt32Array:
	var walls := PackedInt32Array()
	walls.resize(_WIDTH * _WIDTH)
	walls.fill(-1)
	for index in SIZE * SIZE:
		if grid[index] == Cell.FREE:
			walls[index + 2 * (index / SIZE) + _WIDTH + 1] = 0
	var cells := PackedInt32Array([index_of(CHECKPOINTS[0])])
	for leg in CHECKPOINTS.size() - 1:
		var here := _padded(CHECKPOINTS[leg])
		var distances := _flood(walls.duplicate(), _padded(CHECKPOINTS[leg + 1]), here)
		if distances[here] == 0:
			return PackedInt32Array()
		var heading := 0
		while distances[here] > 1:
			# Going straight on where it can keeps the route from zigzagging.
			while distances[here + _STEPS[heading]] != distances[here] - 1:
				heading = (heading + 1) % 4
			here += _STEPS[heading]
			cells.append(index_of(Vector2i(here % _WIDTH - 1, here / _WIDTH - 1)))
	return cells


## The route of an empty board, which is also the flyers'.
static func straight_route() -> PackedInt32Array:
	var here := CHECKPOINTS[0]
	var cells := PackedInt32Array([index_of(here)])
	for goal in CHECKPOINTS:
		while here != goal:
			here += (goal - here).sign()
			cells.append(index_of(here))
	return cells


## Where a walker is after `distance`, in thousandths of a cell.
static func point_on(cells: PackedInt32Array, distance: int) -> Vector2i:
	var step := clampi(distance / UNIT, 0, cells.size() - 2)
	var from := cell_at(cells[step])
	return from * UNIT + (cell_at(cells[step + 1]) - from) * (distance - step * UNIT)


static func length_of(cells: PackedInt32Array) -> int:
	return (cells.size() - 1) * UNIT


static func _padded(cell: Vector2i) -> int:
	return (cell.y + 1) * _WIDTH + cell.x + 1


## Numbers the free cells by their distance from `goal`, from 1, until it reaches `start`.
static func _flood(distances: PackedInt32Array, goal: int, start: int) -> PackedInt32Array:
	var queue := PackedInt32Array([goal])
	var head := 0
	distances[goal] = 1
	while head < queue.size() and distances[start] == 0:
		var here := queue[head]
		head += 1
		for step in _STEPS:
			if distances[here + step] == 0:
				distances[here + step] = distances[here] + 1
				queue.append(here + step)
	return distances
