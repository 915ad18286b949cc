extends "res://siege.gd"
## The same, whose towers look for targets until a tick costs 1 ms. The engine's meta "searches" has
## how many of them do, and "ticks" counts those of all matches.


func _tick() -> void:
	super()
	Engine.set_meta("ticks", Engine.get_meta("ticks") + 1)
	var began := Time.get_ticks_usec()
	var enemies: Array = state.enemies.values()
	for index: int in Engine.get_meta("searches"):
		var tower: Dictionary = state.towers[index % 60]
		var nearest := INF
		for enemy: Dictionary in enemies:
			nearest = minf(nearest, Vector2(tower.cell).distance_to(enemy.position) - tower.range)
	ticking_us += Time.get_ticks_usec() - began
