extends RefCounted
## Measures what Arena draws, frame by frame. Moments are Unix times, which all games share.

const Hands = preload("res://tests/hands.gd")
const Rules = preload("res://rules.gd")
## A ship is corrected in a frame in which it is this many pixels from where its keys take it.
const VISIBLE = 0.5
## It takes this long to reach its new speed after a key.
const TURN_S = 0.15
## A rival who has stood for this long has come to rest.
const REST_S = 0.2

var figures = {
	"pressed_at": [],
	"frames_to_move": [],
	"seen_moving_at": {},
	"steady_frames": 0,
	"corrected_frames": 0,
	"rival_frames": 0,
	"rival_stalls": 0,
	"shots": 0,
	"shown_hits": [],
}

var _last = {}
var _last_times = []
var _moved_at = {}
var _last_steps = {}
var _pressed_in_frame = -1


func note_press(now):
	figures.pressed_at.append(now)
	_pressed_in_frame = Engine.get_process_frames()


## The frame was made between the two `times`.
func look(field, hands, times):
	for slot in field.ships:
		if _last.has(slot) and slot == NetMatch.slot:
			_look_at_own(field, hands, times)
		elif _last.has(slot):
			_look_at_rival(slot, field.ships[slot].at.distance_to(_last[slot].at), times[1])
	_last = field.ships.duplicate()
	_last_times = times


func _look_at_own(field, hands, times):
	var ship = field.ships[NetMatch.slot]
	var step = ship.at - _last[NetMatch.slot].at
	if _pressed_in_frame >= 0 and step.dot(hands.direction) > VISIBLE:
		figures.frames_to_move.append(Engine.get_process_frames() - _pressed_in_frame)
		_pressed_in_frame = -1
	if _last_times[0] > hands.turned_at + TURN_S:
		var least = hands.direction * Hands.SPEED * (times[0] - _last_times[1])
		var most = hands.direction * Hands.SPEED * (times[1] - _last_times[0])
		var nearest = Geometry2D.get_closest_point_to_segment(step, least, most)
		figures.steady_frames += 1
		figures.corrected_frames += int(step.distance_to(nearest) > VISIBLE)
	if ship.fired_at > _last[NetMatch.slot].fired_at:
		var drawn = {"ships": field.ships}
		var seen = {"from": drawn, "to": drawn, "weight": 1.0}
		var target = Rules.target_of(seen, NetMatch.slot, ship.at, ship.aim)
		figures.shots += 1
		if target >= 0:
			figures.shown_hits.append([ship.fired_at, NetMatch.slot, target])


func _look_at_rival(slot, step, now):
	if step > 0.0 and now > _moved_at.get(slot, INF) + REST_S:
		figures.seen_moving_at.get_or_add(slot, []).append(now)
	elif step > 0.0:
		figures.rival_frames += 1
		figures.rival_stalls += int(_last_steps.get(slot) == 0.0)
	_last_steps[slot] = step
	if step > 0.0:
		_moved_at[slot] = now
