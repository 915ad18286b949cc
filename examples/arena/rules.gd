extends NetMatchRules
## A top-down shooter. A ship in a cloud is hidden until it fires, and ten kills win.

const FIELD := Rect2(20, 20, 920, 500)
const CLOUDS: Array[Vector2] = [Vector2(300, 270), Vector2(660, 270)]
const COLORS: Array[String] = ["tomato", "gold", "lime", "cyan", "orchid", "orange", "white", "tan"]
const CLOUD_RADIUS := 80.0
const RADIUS := 16.0


func _info() -> Dictionary:
	var info := {"name": "arena", "min_players": 2, "max_players": 8, "choices": COLORS}
	var input := {"move": Vector2.ZERO, "aim": Vector2i(480, 270), "fire": false}
	return info.merged({"input": input, "view_rate": 30, "rewind_s": 0.4, "away_timeout_s": 20})


func _setup() -> void:
	state = {"ships": {}, "kills": {}}
	var places := shuffled(range(8))
	for slot: int in players.size():
		_spawn(slot, places[slot], 0)


func _tick() -> void:
	for slot: int in players.size():
		_predict(slot)


func _predict(slot: int) -> void:
	var ship: Dictionary = state.ships.get(slot, {})
	if ship:
		ship.aim = inputs[slot].aim
		if inputs[slot].fire and tick >= ship.fired_at + 10:
			ship.fired_at = tick
			if not is_predicting:
				_hit(slot, target_of(rewind(slot), slot, ship.at, ship.aim))
		var step: Vector2 = inputs[slot].move.limit_length() * 240 / tick_rate
		ship.at = (ship.at + step).clamp(FIELD.position, FIELD.end)


func _view(slot: int) -> Dictionary:
	var ships: Dictionary = state.ships.duplicate()
	for other: int in state.ships:
		var gap: float = CLOUDS.map(ships[other].at.distance_to).min()
		if other != slot and gap < CLOUD_RADIUS and tick > ships[other].fired_at + tick_rate:
			ships.erase(other)
	return {"ships": ships, "kills": state.kills, "wait": ticks_left(_spawn, [slot])}


func _computer_move(slot: int, view: Dictionary) -> Variant:
	var rivals: Array = view.ships.keys().filter(func(other: int) -> bool: return other != slot)
	var aim: Vector2 = view.ships[rivals[slot % rivals.size()]].at if rivals else CLOUDS[slot % 2]
	var way: Vector2 = aim - view.ships[slot].at if view.ships.has(slot) else Vector2.ZERO
	var move := way.orthogonal() * (1 if (tick + slot * 15) % 120 < 60 else -1) + way / 3
	aim += Vector2(random_float(-70, 70), random_float(-70, 70))
	return {"move": move.sign(), "aim": Vector2i(aim), "fire": rivals and random_int(0, 7) == 0}


func _can_join(_slot: int) -> bool:
	return true


func _presence(slot: int, event: String) -> void:
	if event == "joined":
		cancel_timer(_spawn, [slot])
		_spawn(slot, random_int(0, 7), 0)


static func target_of(seen: Dictionary, slot: int, from: Vector2, aim: Vector2) -> int:
	var end := from + from.direction_to(aim) * 1100
	var target := -1
	for other: int in seen.to.ships:
		var to: Dictionary = seen.to.ships[other]
		var at: Vector2 = seen.from.ships.get(other, to).at.lerp(to.at, seen.weight)
		var share := Geometry2D.segment_intersects_circle(from, end, at, RADIUS)
		if other != slot and share >= 0:
			end = from.lerp(end, share)
			target = other
	return target


func _hit(slot: int, target: int) -> void:
	if state.ships.has(target):
		state.ships[target].health -= 1
		if state.ships[target].health == 0:
			state.ships.erase(target)
			after(2 * tick_rate, _spawn, [target, random_int(0, 7), state.kills[target]])
			state.kills[slot] += 1
	if state.kills[slot] == options.get("goal", 10):
		var places := range(players.size()).map(func(it: int) -> int: return 1 if it == slot else 2)
		finish({"places": places, "scores": state.kills.values()})


func _spawn(slot: int, place: int, kills: int) -> void:
	var at := Vector2(90 + 260 * (place % 4), 70 if place < 4 else 470)
	state.ships[slot] = {"at": at, "aim": at, "fired_at": -99, "health": options.get("health", 3)}
	state.kills[slot] = kills
