extends Node2D
## Sends the player's input, and draws their own ship from the prediction and the others a moment in
## the past. That is the picture by which the rules judge a shot.

const Rules := preload("res://rules.gd")
const BEAM_S := 0.12
const FLASH_S := 0.2

## Where the pointer is, on the field.
var aim := Rules.FIELD.get_center()
## By slot: each ship that is drawn, with its `at` for this frame.
var ships: Dictionary[int, Dictionary] = {}

var _seen := {}
## By slot: the tick of its last shot, and how long its beam and the flash of a hit still show.
var _fired_at: Dictionary[int, int] = {}
var _beams: Dictionary[int, float] = {}
var _flashes: Dictionary[int, float] = {}


func _ready() -> void:
	NetMatch.notified.connect(_on_notified)
	NetMatch.phase_changed.connect(func(_phase: String) -> void: _fired_at.clear())


func _input(event: InputEvent) -> void:
	if event is InputEventMouse:
		aim = (make_input_local(event) as InputEventMouse).position.round()


func _process(delta: float) -> void:
	var is_firing := Input.is_action_pressed("fire") or Input.is_action_just_pressed("fire")
	var move := Input.get_vector("left", "right", "up", "down")
	NetMatch.set_input({"move": move, "aim": aim, "fire": is_firing})
	_place_ships()
	for slot: int in ships:
		var has_fired: bool = ships[slot].fired_at > _fired_at.get(slot, ships[slot].fired_at)
		_fired_at[slot] = ships[slot].fired_at
		_beams[slot] = BEAM_S if has_fired else _beams.get(slot, 0.0) - delta
		_flashes[slot] = _flashes.get(slot, 0.0) - delta
	queue_redraw()


func _place_ships() -> void:
	ships.clear()
	_seen = NetMatch.sample()
	for slot: int in _seen.to.get("ships", {}):
		var to: Dictionary = _seen.to.ships[slot]
		var from: Dictionary = _seen.from.ships.get(slot, to)
		ships[slot] = to.merged({"at": from.at.lerp(to.at, _seen.weight)}, true)
	ships.erase(NetMatch.slot)
	var predicted: Dictionary = NetMatch.predict().get("ships", {})
	if predicted.has(NetMatch.slot):
		ships[NetMatch.slot] = predicted[NetMatch.slot]


func _on_notified(notice: String, data: Variant) -> void:
	if notice == "hit":
		_flashes[data.target] = FLASH_S


func _draw() -> void:
	if NetMatch.view.is_empty():
		return
	modulate.a = 1.0 if NetMatch.result.is_empty() else 0.25
	draw_rect(Rules.FIELD.grow(Rules.RADIUS), Color.SLATE_GRAY, false, 2.0)
	for cloud: Vector2 in Rules.CLOUDS:
		draw_circle(cloud, Rules.CLOUD_RADIUS, Color(0.5, 0.6, 0.8, 0.18), true, -1.0, true)
	var players := NetMatch.players
	for slot: int in ships:
		if slot < players.size():
			_draw_ship(slot, players[slot])


func _draw_ship(slot: int, player: Dictionary) -> void:
	var ship := ships[slot]
	var at: Vector2 = ship.at
	var color := Color(player.choice if player.choice else Rules.COLORS[slot])
	if _beams[slot] > 0.0 and ship.has("shot"):
		var target := Rules.target_of(_seen, slot, at, ship.shot)
		var reach := at.distance_to(ships[target].at) if ships.has(target) else 1100.0
		var end := at + at.direction_to(ship.shot) * reach
		draw_line(at, end, Color(color, _beams[slot] / BEAM_S), 3.0, true)
	draw_line(at, at + at.direction_to(ship.aim) * Rules.RADIUS * 1.6, color, 6.0, true)
	draw_circle(at, Rules.RADIUS, Color.RED if _flashes[slot] > 0.0 else color, true, -1.0, true)
	if slot == NetMatch.slot:
		draw_circle(at, Rules.RADIUS + 5.0, color, false, 1.5, true)
	var font := ThemeDB.fallback_font
	var center := HORIZONTAL_ALIGNMENT_CENTER
	draw_string(font, at + Vector2(-20, 6), str(ship.health), center, 40, 16, Color.BLACK)
	draw_string(font, at + Vector2(-60, 36), player.name, center, 120, 12, color)
