extends Node
## A worker for "siege". For each cue it prints the time that the rules' ticks have taken so far.

const Siege := preload("res://long_siege.gd")

var _cues := 0


func _init() -> void:
	var rules := Siege.new()
	rules.options = {"size": 1}
	rules._setup()
	Engine.set_meta("searches", 100)
	var times: Array[int] = []
	for attempt: int in 101:
		Siege.ticking_us = 0
		rules._tick()
		times.append(Siege.ticking_us)
	times.sort()
	Engine.set_meta("searches", roundi(100 * 1000.0 / times[50]))


func _ready() -> void:
	var node := NetMatchNode.new()
	node.add_rules(Siege)
	add_child(node)


func _process(_delta: float) -> void:
	if FileAccess.file_exists(OS.get_environment("DELTAPLAN_CUES").path_join(str(_cues))):
		_cues += 1
		print("ticking: ", Siege.ticking_us / 1e6)
