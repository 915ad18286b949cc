class_name LaunchSite
extends RefCounted
## The ramp, which faces north, and the waiting spots beside it.

const RAMP := Vector3(0.0, Terrain.LAUNCH_HEIGHT, 7.0)
const SPOTS_IN_ROW := 6


## Where the pilot at `place` in the queue stands: 0 is the ramp. The line snakes, so that each
## place is one short walk from the next.
static func spot(place: int) -> Vector3:
	if place == 0:
		return RAMP
	var row := floori((place - 1.0) / SPOTS_IN_ROW)
	var column := (place - 1) % SPOTS_IN_ROW
	if row % 2 == 1:
		column = SPOTS_IN_ROW - 1 - column
	return RAMP + Vector3(12.0 + 11.0 * column, 0.0, -2.0 + 8.0 * row)
