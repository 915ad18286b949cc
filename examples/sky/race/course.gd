class_name Course
extends RefCounted
## Where a race starts and where its gates stand. A gate counts at any height.

## Each is the start and then the gates, in metres east and south. They are about as long as a wing
## glides at full speed, so a racer has to save some height or find some.
const LAYOUTS: Array[Array] = [
	[
		Vector2i(0, -500),
		Vector2i(0, -950),
		Vector2i(-300, -1350),
		Vector2i(-150, -1850),
		Vector2i(350, -2050),
		Vector2i(850, -1850),
	],
	[
		Vector2i(1100, -900),
		Vector2i(700, -1150),
		Vector2i(500, -1650),
		Vector2i(0, -1800),
		Vector2i(-400, -1450),
		Vector2i(-950, -1550),
	],
	[
		Vector2i(-1100, -900),
		Vector2i(-700, -1150),
		Vector2i(-200, -1100),
		Vector2i(150, -1500),
		Vector2i(700, -1550),
		Vector2i(950, -2050),
	],
]
const START_HEIGHT := 420.0
const WING_GAP := 14.0

## The start, and then each gate at its number.
var points: Array[Vector3] = []


func _init(layout: Array) -> void:
	for point: Vector2i in layout:
		points.append(Vector3(point.x, 0.0, point.y))


func gate_count() -> int:
	return points.size() - 1


func length() -> float:
	var sum := 0.0
	for index in gate_count():
		sum += points[index].distance_to(points[index + 1])
	return sum


## The racers start abreast on an arc, so that each is as far from the first gate.
func start_of(slot: int, racers: int) -> Vector3:
	var back := points[0] - points[1]
	var angle := (slot - (racers - 1) / 2.0) * WING_GAP / back.length()
	return points[1] + back.rotated(Vector3.UP, angle) + Vector3.UP * START_HEIGHT


## The way through a gate: along the leg that leads to it.
func direction_of(number: int) -> Vector3:
	return points[number - 1].direction_to(points[number])


## The share of the way from `from` to `to` at which it crosses a gate, or -1. Either direction
## counts, so a racer who has missed the gate only has to turn round.
func crossing(number: int, from: Vector3, to: Vector3) -> float:
	var before := (from - points[number]).dot(direction_of(number))
	var after := (to - points[number]).dot(direction_of(number))
	if (before < 0.0) == (after < 0.0):
		return -1.0
	var share := before / (before - after)
	var miss := from.lerp(to, share) - points[number]
	return share if Vector2(miss.x, miss.z).length() <= RaceRules.GATE_RADIUS else -1.0
