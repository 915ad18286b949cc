extends NetMatchRules
## Rules with floats, vectors, rolls, timers and typed arguments, in which two builds could differ.


func _info():
	return {"name": "orbits"}


func _setup():
	state.moons = []


func _tick():
	for moon in state.moons:
		moon.speed -= moon.place.normalized() * sqrt(moon.mass) / 7.0
		moon.place += moon.speed.rotated(roll([tick, moon.cargo], 100) / 1000.0)


func do_launch(slot: int, mass: float, cargo: Array[int]):
	state.moons.append(
		{"place": Vector2(9, slot), "speed": Vector2.UP, "mass": mass, "cargo": cargo}
	)
	after(500, finish, [{"scores": [mass, slot]}])
	return accept()
