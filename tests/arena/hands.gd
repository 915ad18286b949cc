extends RefCounted
## Presses Arena's keys and moves its pointer as a busy player would: three changes of direction and
## nearly two clicks a second, and a pointer that never rests. The ship avoids walls and clouds.

const SPEED = 240.0
const LANES = [Rect2(50, 40, 860, 130), Rect2(50, 370, 860, 130)]
## The pointer circles a rival at up to this distance, so that many shots only graze.
const SPREAD = 24.0

var direction = Vector2.ZERO
var turned_at = 0.0

var _turn_at = 0.0
var _turns = 0
var _click_at = 0.0
var _release_at = 0.0
var _target = 0
var _spread = 0.0


## Returns whether a ship at rest has just been set going.
func play(field, now):
	if now >= _release_at:
		Input.action_release("fire")
	var rivals = field.ships.keys().filter(func(slot): return slot != NetMatch.slot)
	if rivals.is_empty() or not field.ships.has(NetMatch.slot):
		return false
	var target = field.ships[rivals[_target % rivals.size()]].at
	field.aim = Vector2i(target + Vector2.from_angle(now * 9) * _spread)
	if now >= _click_at:
		Input.action_press("fire")
		_release_at = now + randf() * 0.1
		_click_at = now + randf_range(0.45, 0.7)
		_target = randi()
		_spread = randf_range(0.25, 1.0) * SPREAD
	if now < _turn_at:
		return false
	_turns = (_turns + 1) % 3
	var seconds = randf_range(0.25, 0.35) if _turns else randf_range(0.35, 0.45)
	_steer(_way_from(field.ships[NetMatch.slot].at, seconds) if _turns else Vector2.ZERO)
	turned_at = now
	_turn_at = now + seconds
	return _turns == 1


func _way_from(at, seconds):
	var lane = LANES[0 if at.y < 270 else 1]
	var ways = range(8).map(func(eighth): return Vector2.from_angle(eighth * TAU / 8).round())
	ways = ways.filter(func(way): return lane.has_point(at + way.normalized() * SPEED * seconds))
	return ways.pick_random() if ways else (lane.get_center() - at).sign()


func _steer(way):
	direction = way.normalized()
	var keys = {"left": way.x < 0, "right": way.x > 0, "up": way.y < 0, "down": way.y > 0}
	for action in keys:
		if keys[action]:
			Input.action_press(action)
		else:
			Input.action_release(action)
