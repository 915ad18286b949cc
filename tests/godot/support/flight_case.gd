extends "res://support/zone_case.gd"
## The base of the cases in which one pilot flies and another watches.

## Pilot 1, who leads. The case sends their states, through `each_frame`.
var sender
var viewer
var each_frame = Callable()


func _process(_delta):
	if each_frame.is_valid():
		each_frame.call()


func meet():
	var pilots = await party(2, address_of(new_server()))
	sender = pilots[0]
	viewer = pilots[1]
	sender.plays = false


func stand_at(pos, phase = "STAND", wing = "sport", colors = null):
	each_frame = sender.pilots.set_local_state.bind(pos, LEVEL, Vector3.ZERO, phase, wing, colors)


## `[position, rotation, velocity]` on a 30 m circle at 30 km/h.
func on_circle(time):
	var heading = Quaternion(Vector3.UP, time * 8.33 / 30.0)
	return [heading * Vector3(30, 500, 0), heading, heading * Vector3(0, 0, -8.33)]


func circle():
	each_frame = func():
		sender.pilots.callv(
			"set_local_state", on_circle(sender.zone.zone_time()) + ["FLY", "sport"]
		)
	await wait_for_sample(viewer, "1", "phase", "FLY")
	await wait_s(1.5)
