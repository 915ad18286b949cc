extends Node
## Times the processing of every other node in a frame: it runs first, and its child runs last.

signal lapped(microseconds: float)

var _began := 0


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


func measure(count: int) -> Array[float]:
	var frames: Array[float] = []
	while frames.size() < count:
		frames.append(await lapped)
	return frames
