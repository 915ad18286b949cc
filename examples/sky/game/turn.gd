class_name Turn
extends RefCounted
## How long the player may still stand first in the launch queue, and whether they stood too long.
##
## The leader's addon enforces the limit. This only follows it, from the queue that everyone sees.

const LIMIT_S := 60.0
## The queue reaches this game a little after the leader has changed it.
const TOLERANCE_S := 5.0

## The seconds left, or INF while the player keeps nobody waiting.
var left_s := INF
## The player was sent to the end of the queue, and has not been first since.
var is_missed := false

var _ends_at := INF


## `place` is the player's in the queue from 0, or -1 unless they wait at launch.
func update(time: float, place: int, others_wait: bool) -> void:
	if place <= 0:
		is_missed = false
	elif _ends_at - time < TOLERANCE_S:
		is_missed = true
	_ends_at = minf(_ends_at, time + LIMIT_S) if place == 0 and others_wait else INF
	left_s = maxf(_ends_at - time, 0.0)
