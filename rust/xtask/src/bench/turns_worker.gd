extends Node
## For each cue it prints the time that the rules have taken so far.

const Cards := preload("res://cards.gd")

var _cues := 0


func _ready() -> void:
	NetMatch.add_rules(Cards)


func _process(_delta: float) -> void:
	if FileAccess.file_exists(OS.get_environment("DELTAPLAN_CUES").path_join(str(_cues))):
		_cues += 1
		print("in the rules: ", Cards.spent_us / 1e6)
