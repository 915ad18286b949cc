extends Node2D
## Sends the player's input, and draws their own ship from the prediction and the others a moment in
## the past. That is the picture by which the rules judge a shot.

const Rules := preload("res://rules.gd")
const BEAM_S := 0.12
const FLASH_S := 0.2

## Where the pointer is, on the field.
var aim := Vector2i(Rules.FIELD.get_center())
## By slot: each ship that is drawn, with its `at` for this frame.
var ships: Dictionary[int, Dictionary] = {}

var _seen := {}
## By slot: how long its beam, and the flash of a hit, still show.
var _beams: Dictionary[int, float] = {}
var _flashes: Dictionary[int, float] = {}


func _input(event: InputEvent) -> void:
	if event is InputEventMouse:
		aim = (make_input_local(event) as InputEventMouse).position


func _process(delta: float) -> void:
	var before := ships
	ships = {}
	_place_rivals()
	NetMatch.set_input(read_input())
	var predicted: Dictionary = NetMatch.predict().get("ships", {})
	if predicted.has(NetMatch.slot):
		ships[NetMatch.slot] = predicted[NetMatch.slot]
	for slot: int in ships:
		var last: Dictionary = before.get(slot, ships[slot])
		var has_fired: bool = ships[slot].fired_at > last.fired_at
		_beams[slot] = BEAM_S if has_fired else _beams.get(slot, 0.0) - delta
		var is_hit: bool = ships[slot].health < last.health
		_flashes[slot] = FLASH_S if is_hit else _flashes.get(slot, 0.0) - delta
	queue_redraw()


func read_input() -> Dictionary:
	var is_firing := Input.is_action_pressed("fire") or Input.is_action_just_pressed("fire")
	return {"move": Input.get_vector("left", "right", "up", "down"), "aim": aim, "fire": is_firing}


func _place_rivals() -> void:
	_seen = NetMatch.sample()
	for slot: int in _seen.to.get("ships", {}):
		if slot != NetMatch.slot:
			var to: Dictionary = _seen.to.ships[slot]
			ships[slot] = to.duplicate()
			ships[slot].at = _seen.from.ships.get(slot, to).at.lerp(to.at, _seen.weight)


func _draw() -> void:
	if NetMatch.view.is_empty():
		return
	modulate.a = 1.0 if NetMatch.result.is_empty() else 0.25
	draw_rect(Rules.FIELD.grow(Rules.RADIUS), Color.SLATE_GRAY, false, 2.0)
	for cloud: Vector2 in Rules.CLOUDS:
		draw_circle(cloud, Rules.CLOUD_RADIUS, Color(0.5, 0.6, 0.8, 0.18), true, -1.0, true)
	var players := NetMatch.players
	var choices := players.map(func(player: Dictionary) -> String: return player.choice)
	var spare := Rules.COLORS.filter(func(color: String) -> bool: return color not in choices)
	for slot: int in players.size():
		var color := Color(choices[slot] if choices[slot] else spare.pop_front())
		if ships.has(slot):
			_draw_ship(slot, players[slot].name, color)


func _draw_ship(slot: int, label: String, color: Color) -> void:
	var ship := ships[slot]
	var at: Vector2 = ship.at
	if _beams[slot] > 0.0:
		var target := Rules.target_of(_seen, slot, at, ship.aim)
		var reach := at.distance_to(ships[target].at) if ships.has(target) else 1100.0
		var end := at + at.direction_to(ship.aim) * reach
		draw_line(at, end, Color(color, _beams[slot] / BEAM_S), 3.0, true)
	draw_line(at, at + at.direction_to(ship.aim) * Rules.RADIUS * 1.6, color, 6.0, true)
	draw_circle(at, Rules.RADIUS, Color.RED if _flashes[slot] > 0.0 else color, true, -1.0, true)
	if slot == NetMatch.slot:
		draw_circle(at, Rules.RADIUS + 5.0, color, false, 1.5, true)
	var font := ThemeDB.fallback_font
	var center := HORIZONTAL_ALIGNMENT_CENTER
	draw_string(font, at + Vector2(-20, 6), str(ship.health), center, 40, 16, Color.BLACK)
	draw_string(font, at + Vector2(-60, 36), label, center, 120, 12, color)
