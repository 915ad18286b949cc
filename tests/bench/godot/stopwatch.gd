extends Node
## Times the processing of every other node in a frame: it runs first, and its child runs last.

signal lapped(microseconds: float)

var _began := 0
var _own_cost := 0.0


class Finish:
	extends Node
	signal reached

	func _process(_delta: float) -> void:
		reached.emit()


func _init() -> void:
	process_priority = -(1 << 30)
	var finish := Finish.new()
	finish.process_priority = 1 << 30
	finish.reached.connect(func() -> void: lapped.emit(Time.get_ticks_usec() - _began))
	add_child(finish)


func _process(_delta: float) -> void:
	_began = Time.get_ticks_usec()


## Measures its own cost in frames with nothing else to do, and leaves that out from now on.
func calibrate() -> void:
	var frames := await measure(120)
	frames.sort()
	_own_cost += frames[60]


func measure(count: int) -> Array[float]:
	var frames: Array[float] = []
	while frames.size() < count:
		frames.append(await lapped - _own_cost)
	return frames
