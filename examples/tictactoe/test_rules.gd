extends Node
## Tests the rules with no network: `godot --headless res://test_rules.tscn`.


func _ready() -> void:
	NetMatch.add_rules(preload("res://rules.gd"))
	var first: int = NetMatch.simulate("tictactoe", 2, []).state.turn
	var steps: Array = [[1 - first, "mark", [4]]]
	for cell: int in 7:
		steps.append([(first + cell) % 2, "mark", [cell]])
	var run := NetMatch.simulate("tictactoe", 2, steps)
	assert(run.ok, run.text)
	assert(run.answers[0].reason == "NOT_YOUR_TURN")
	assert(run.result.places[first] == 1)
	var found := NetMatch.find_fault("tictactoe", 2)
	assert(found.ok, "%s after %s" % [found.text, found.steps])
	print("the rules are sound")
	get_tree().quit()
