class_name Combat
extends RefCounted
## One tick of a wave on one board. All of it is in ints, so that every machine agrees.

const SLOW_TICKS := 60
const POISON_TICKS := 120
## Poison bites twice a second.
const POISON_EVERY := 15

var _board: Dictionary
var _wave: Dictionary
var _tick: int
## It is empty in versions 1 and 2.
var _tally: Array
## The enemies and where they are. Whoever is nearest to the castle comes first.
var _enemies: Array[Dictionary] = []
var _points: Array[Vector2i] = []


func _init(board: Dictionary, wave: Dictionary, tick: int, tally: Array) -> void:
	_board = board
	_wave = wave
	_tick = tick
	_tally = tally


static func is_over(board: Dictionary, wave: Dictionary) -> bool:
	return board.spawned == wave.count and board.enemies.is_empty()


## `age` counts the wave's ticks from 0.
func step(age: int, route: PackedInt32Array) -> void:
	if _board.spawned < _wave.count and age % Waves.SPACING == 0:
		var enemy := {"at": 0, "health": _wave.health, "slow": 0, "slow_until": 0}
		_board.enemies[_board.spawned] = enemy.merged({"poison": 0, "poison_until": 0})
		_board.spawned += 1
	_walk(route)
	if _enemies.is_empty():
		return
	var towers: Dictionary = _board.towers
	for cell: Vector2i in towers:
		var tower: Dictionary = towers[cell]
		if _tick >= tower.ready_at:
			_shoot(tower, cell * Maze.UNIT)
	for id: int in _board.enemies.keys():
		if _board.enemies[id].health <= 0:
			_board.enemies.erase(id)
			_board.gold += _wave.bounty


func _walk(route: PackedInt32Array) -> void:
	var ranks: Array[Vector2i] = []
	for id: int in _board.enemies.keys():
		var enemy: Dictionary = _board.enemies[id]
		if _tick >= enemy.slow_until:
			enemy.slow = 0
		if _tick >= enemy.poison_until:
			enemy.poison = 0
		if _tick % POISON_EVERY == 0 and enemy.poison:
			_hurt(enemy, enemy.poison / 2, enemy.get("poisoner", 0))
		enemy.at += _wave.speed * (100 - enemy.slow) / 100
		if enemy.at >= Maze.length_of(route) and enemy.health > 0:
			_board.enemies.erase(id)
			_board.lives = maxi(_board.lives - _wave.harm, 0)
		else:
			ranks.append(Vector2i(-enemy.at, id))
	ranks.sort()
	for rank in ranks:
		_enemies.append(_board.enemies[rank.y])
		_points.append(Maze.point_on(route, -rank.x))


func _shoot(tower: Dictionary, from: Vector2i) -> void:
	var kind: Dictionary = Catalog.KINDS[tower.kind]
	var targets := _within(from, kind.reach)
	if targets.is_empty():
		return
	var share: int = kind.get("air", 100) if _wave.flies else 100
	if share == 0:
		return
	targets = targets.slice(0, kind.get("targets", 1))
	tower.ready_at = _tick + kind.reload
	tower.hits = targets.map(func(target: int) -> int: return _enemies[target].at)
	if "splash" in kind:
		targets = _within(_points[targets[0]], kind.splash)
	var damage: int = Catalog.strength(tower, "damage") * share * (100 - _wave.armour) / 10000
	var poison := Catalog.strength(tower, "poison")
	for target in targets:
		var enemy := _enemies[target]
		_hurt(enemy, damage, tower.maker)
		if kind.get("slow", -1) >= enemy.slow:
			enemy.merge({"slow": kind.slow, "slow_until": _tick + SLOW_TICKS}, true)
		if poison >= maxi(enemy.poison, 1):
			enemy.merge({"poison": poison, "poison_until": _tick + POISON_TICKS}, true)
			if _tally:
				enemy.poisoner = tower.maker


## Damage beyond the enemy's health is credited to nobody.
func _hurt(enemy: Dictionary, damage: int, slot: int) -> void:
	var health: int = enemy.health
	enemy.health = health - damage
	if _tally:
		_tally[slot].damage += mini(damage, health)
		if damage >= health:
			_tally[slot].kills += 1


func _within(centre: Vector2i, radius: int) -> Array[int]:
	var found: Array[int] = []
	for index in _points.size():
		if centre.distance_squared_to(_points[index]) <= radius * radius:
			if _enemies[index].health > 0:
				found.append(index)
	return found
