class_name GroundLayer
extends Layer
## The meadow, the road, the checkpoints and the stones. It is drawn again only when they change.

const GRASS := Color("17302f")
const MOSS := Color("24493a")
const ROAD := Color("8a7a58")
const GOLD := Color("ffcf5c")

var _grid := PackedByteArray()
var _route := PackedInt32Array()
var _meadow := _grow_meadow()


func show_board(board: Dictionary) -> void:
	if board.grid != _grid or board.route != _route:
		_grid = board.grid
		_route = board.route
		queue_redraw()


func _draw() -> void:
	draw_texture_rect(_meadow, Rect2(0.0, 0.0, WIDTH, WIDTH), false)
	for line in Maze.SIZE + 1:
		draw_rect(Rect2(line * CELL - 0.5, 0.0, 1.0, WIDTH), Color(0.0, 0.0, 0.0, 0.16))
		draw_rect(Rect2(0.0, line * CELL - 0.5, WIDTH, 1.0), Color(0.0, 0.0, 0.0, 0.16))
	# A cell that is crossed more often is worn brighter, which shows where towers pay best.
	for index in _route:
		var corner := Vector2(Maze.cell_at(index)) * CELL
		draw_rect(Rect2(corner, Vector2.ONE * CELL), Color(ROAD, 0.36))
	for index in _grid.size():
		if _grid[index] == Maze.Cell.STONE:
			var shade := 0.85 + 0.15 * (hash(index) % 8) / 7.0
			Art.stamp(self, "stone", spot(Maze.cell_at(index)), CELL, Color(shade, shade, shade))
	for number in range(1, Maze.CHECKPOINTS.size() - 1):
		var at := spot(Maze.CHECKPOINTS[number])
		Art.stamp(self, "glow", at, CELL * 4.0, Color(GOLD, 0.35))
		draw_circle(at, CELL * 0.52, Color("2a2210"), true, -1.0, is_smooth())
		draw_circle(at, CELL * 0.52, GOLD, false, 1.2, is_smooth())
		write(str(number), at, 13, GOLD)
	Art.stamp(self, "glow", spot(Maze.CHECKPOINTS[0]), CELL * 9.0, Color(0.65, 0.3, 1.0, 0.6))
	Art.stamp(self, "glow", spot(Maze.CHECKPOINTS[-1]), CELL * 9.0, Color(GOLD, 0.4))
	Art.stamp(self, "castle", spot(Maze.CHECKPOINTS[-1]) + Vector2(0.0, -0.5 * CELL), CELL * 2.6)


static func _grow_meadow() -> Texture2D:
	var noise := FastNoiseLite.new()
	noise.frequency = 0.045
	var side := 2 * Maze.SIZE
	var image := Image.create_empty(side, side, false, Image.FORMAT_RGB8)
	for y in side:
		for x in side:
			var from_middle := Vector2(x, y).distance_to(Vector2.ONE * Maze.SIZE) / Maze.SIZE
			var color := GRASS.lerp(MOSS, 0.5 + noise.get_noise_2d(x, y))
			image.set_pixel(x, y, color.darkened(0.28 * from_middle * from_middle))
	return ImageTexture.create_from_image(image)
