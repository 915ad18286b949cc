extends Node2D
## It is named after its peer, who moves it. The server counts its coins.

const SPEED := 240.0

var coins := 0:
	set(count):
		coins = count
		queue_redraw()


func _enter_tree() -> void:
	$Movement.set_multiplayer_authority(name.to_int())


func _physics_process(delta: float) -> void:
	if $Movement.is_multiplayer_authority():
		position += Input.get_vector("ui_left", "ui_right", "ui_up", "ui_down") * SPEED * delta
		position = position.clamp(Vector2(16, 80), Vector2(624, 464))


func _draw() -> void:
	draw_circle(
		Vector2.ZERO, 16, Color.WHITE if $Movement.is_multiplayer_authority() else Color.CORAL
	)
	var font := ThemeDB.fallback_font
	draw_string(font, Vector2(-16, 6), str(coins), HORIZONTAL_ALIGNMENT_CENTER, 32, 16, Color.BLACK)
