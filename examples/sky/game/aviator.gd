class_name Aviator
extends RefCounted
## A glider that this machine moves, the player's or a bot's, and its part in the launch queue.

## The wing model that every state names; this game has one.
const WING := "delta"

var glider: Glider
## "" for the player, as in `NetZone.may_run`.
var id: String


func _init(air: Air, pilot_id: String) -> void:
	glider = Glider.new(air)
	id = pilot_id


## The place in the queue from 0, or the place behind it until the leader has listed us.
func place() -> int:
	var index: int = NetZone.queue.find(id if id else NetZone.my_id)
	# The queue comes with the clock. Until then, everyone else may be in it.
	var behind: int = NetZone.queue.size() if NetZone.has_clock else NetZone.peers.size() - 1
	return index if index >= 0 else behind


func may_run() -> bool:
	return glider.is_on_ramp() and NetZone.may_run(id)


func go_to_launch() -> void:
	glider.stand_at(LaunchSite.spot(place()))


func step(stick: Vector2, time: float, delta: float) -> void:
	if stick.y > 0.0 and may_run():
		glider.start_run()
	if glider.is_waiting():
		glider.walk_to(LaunchSite.spot(place()), delta)
	else:
		glider.step(stick, time, delta)
