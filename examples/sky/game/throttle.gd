class_name Throttle
extends RefCounted
## Lets a few things through at once, and after that one in each period.

var _period_s: float
var _burst: int
## When all that has been let through is paid for.
var _paid_at := -INF


func _init(period_s: float, burst: int) -> void:
	_period_s = period_s
	_burst = burst


func allows(time: float) -> bool:
	if _paid_at - time > _period_s * (_burst - 1):
		return false
	_paid_at = maxf(_paid_at, time) + _period_s
	return true
