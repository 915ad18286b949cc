class_name BattleLayer
extends Layer
## All that moves, drawn in each frame between two views: enemies, shots, and the way they will go.

const SHOT_TICKS := 9.0
const BURST_TICKS := 16.0
const DOT_SPACING := 2 * Maze.UNIT
## Below this zoom the dots of the route would be too small to see.
const LEAST_DOT_ZOOM := 0.25

var _air_route := Maze.straight_route()
var _view := {}
var _board := {}
var _tick := 0.0
## How far each enemy has come at `_tick`, by id.
var _distances: Dictionary[int, float] = {}
## Where enemies have just ended, with the tick. A wave has a dozen at most.
var _bursts: Array[Dictionary] = []


## `sample` is what `NetMatch.sample` gives.
func show_battle(sample: Dictionary, index: int) -> void:
	var now := lerpf(sample.from.tick, sample.to.tick, sample.weight)
	var before: Dictionary = sample.from.boards[index].enemies
	var last_distances := _distances
	_view = sample.to
	_board = _view.boards[index]
	_distances = {}
	for id: int in _board.enemies:
		var from: int = before[id].at if id in before else 0
		_distances[id] = lerpf(from, _board.enemies[id].at, sample.weight)
	for id in last_distances:
		if id not in _distances and now > _tick and now - _tick < BURST_TICKS:
			_bursts.append({"at": last_distances[id], "tick": now})
	var is_fresh := func(it: Dictionary) -> bool:
		return now >= it.tick and now < it.tick + BURST_TICKS
	_bursts.assign(_bursts.filter(is_fresh))
	_tick = now
	queue_redraw()


## The enemies of another board have not died.
func forget() -> void:
	_distances = {}
	_bursts.clear()


func _draw() -> void:
	if _view.is_empty():
		return
	var route: PackedInt32Array = _air_route if _view.wave.flies else _board.route
	var seconds := Time.get_ticks_msec() / 1000.0
	draw_set_transform(spot(Maze.CHECKPOINTS[0]), -1.5 * seconds)
	Art.stamp(self, "portal", Vector2.ZERO, CELL * 2.1)
	draw_set_transform(Vector2.ZERO)
	if _view.stage == "build" and _board.lives > 0 and zoom >= LEAST_DOT_ZOOM:
		var tint := Color("9ef3ff") if _view.wave.flies else Color("ffe9b0")
		for distance in range(
			int(seconds * 2500.0) % DOT_SPACING, Maze.length_of(route), DOT_SPACING
		):
			Art.stamp(self, "glow", spot_on(route, distance), CELL * 0.55, tint)
	for id in _distances:
		_draw_enemy(_board.enemies[id], route, _distances[id])
	for cell: Vector2i in _board.towers:
		_draw_shots(_board.towers[cell], spot(cell), route)
	for burst in _bursts:
		_draw_burst(route, burst.at, (_tick - burst.tick) / BURST_TICKS)


func _draw_enemy(enemy: Dictionary, route: PackedInt32Array, distance: float) -> void:
	var at := spot_on(route, distance)
	var behind := spot_on(route, maxf(distance - 400.0, 0.0))
	var heading := (spot_on(route, distance + 400.0) - behind).angle()
	var width := CELL * (1.9 if _view.wave.kind == "Colossus" else 1.05)
	Art.stamp(self, "glow", at + Vector2(1.0, 3.0), width * 1.8, Color.BLACK)
	if _view.wave.enrage:
		Art.stamp(self, "glow", at, width * 2.4, Color.RED)
	if enemy.poison:
		Art.stamp(self, "glow", at, width * 2.2, Art.color_of("Emerald"))
	draw_set_transform(at, heading + 0.14 * sin(distance / 110.0))
	var tint := Color(0.55, 0.8, 1.4) if enemy.slow else Color.WHITE
	Art.stamp(self, _view.wave.kind, Vector2.ZERO, width, tint)
	draw_set_transform(Vector2.ZERO)
	var share := clampf(float(enemy.health) / _view.wave.health, 0.0, 1.0)
	if share < 1.0:
		var bar := Rect2(at - Vector2(0.45, 0.72) * width, Vector2(0.9 * width, 2.5))
		draw_rect(bar.grow(1.0), Color(0.0, 0.0, 0.0, 0.8))
		bar.size.x *= share
		draw_rect(bar, Color.from_hsv(0.33 * share, 0.75, 1.0))


## A tower says when it is ready again and what it last hit, so a shot needs no message of its own.
func _draw_shots(tower: Dictionary, from: Vector2, route: PackedInt32Array) -> void:
	var kind: Dictionary = Catalog.KINDS[tower.kind]
	var age: float = _tick - (tower.ready_at - kind.reload)
	if age < 0.0 or age >= SHOT_TICKS or tower.hits.is_empty():
		return
	var fade := 1.0 - age / SHOT_TICKS
	var color := Color(Art.color_of(tower.kind), fade)
	Art.stamp(self, "glow", from, CELL * 2.6, color)
	for hit: int in tower.hits:
		var to := spot_on(route, minf(hit + age * _view.wave.speed * 0.7, Maze.length_of(route)))
		var tail := from.lerp(to, pow(1.0 - fade, 2.0))
		draw_line(tail, to, Color(color, 0.55 * fade), 3.5, is_smooth())
		draw_line(tail, to, color.lightened(0.6), 1.0, is_smooth())
		Art.stamp(self, "spark", to, CELL * fade, color.lightened(0.5))
		if "splash" in kind:
			var radius: float = CELL * kind.splash / Maze.UNIT * sqrt(1.0 - fade)
			draw_circle(to, radius, Color(color, 0.7 * fade), false, 1.5, is_smooth())


func _draw_burst(route: PackedInt32Array, distance: float, age: float) -> void:
	var at := spot_on(route, distance)
	if distance > Maze.length_of(route) - 1.5 * Maze.UNIT:
		Art.stamp(self, "glow", at, CELL * (5.0 + 6.0 * age), Color(1.0, 0.1, 0.15, 1.0 - age))
		return
	var color := Color(1.0, 0.85, 0.4, 1.0 - age)
	for shard in 7:
		var offset := Vector2.RIGHT.rotated(TAU * shard / 7.0 + distance) * CELL * sqrt(age)
		Art.stamp(self, "spark", at + offset, CELL * 0.5, color)
	write("+%d" % _view.wave.bounty, at + Vector2.UP * CELL * (0.6 + age), 12, color)
