extends Node3D
## Runs the method that the first argument names, with the other arguments, and prints its figures.

const Stopwatch := preload("res://stopwatch.gd")

const WARM_UP_FRAMES := 180
const FRAMES := 600

var _stopwatch := Stopwatch.new()


func _ready() -> void:
	add_child(_stopwatch)
	await _stopwatch.calibrate()
	var arguments := Array(OS.get_cmdline_user_args())
	var figures: Array = await callv(arguments[0], arguments.slice(1))
	print("figures: ", " ".join(figures.map(str)))
	get_tree().quit()
