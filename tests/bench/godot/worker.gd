extends Node
## A worker for "siege". For each cue it prints the time that the rules' ticks have taken so far.

const Siege := preload("res://long_siege.gd")

var _cues := 0
var _last := Vector2i.ZERO


func _ready() -> void:
	Engine.set_meta("searches", 100)
	Engine.set_meta("ticks", 0)
	var node := NetMatchNode.new()
	node.add_rules(Siege)
	add_child(node)


func _process(_delta: float) -> void:
	# A shared machine's speed drifts, so the work is adjusted all the time.
	var passed := Vector2i(Engine.get_meta("ticks"), Siege.ticking_us) - _last
	if passed.x >= 50:
		_last += passed
		var searches: int = Engine.get_meta("searches")
		Engine.set_meta("searches", maxi(1, roundi(searches * 1000.0 * passed.x / passed.y)))
	if FileAccess.file_exists(OS.get_environment("DELTAPLAN_CUES").path_join(str(_cues))):
		_cues += 1
		print("ticking: ", Siege.ticking_us / 1e6)
