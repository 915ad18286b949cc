extends "res://support/checks.gd"
## The base of the rules' cases. It gathers steps, and plays them through `NetMatch.simulate`, which
## also checks that the rules are deterministic. The rules get one more command, to set a value.

const RIGGED = """extends %s
func do_rig(slot: int, path: Array, value):
	var node = state
	for key in path.slice(0, -1):
		node = node[key]
	node[path[-1]] = value
	return accept()
"""

var _start = []
var _steps = []
## The commands that may be rejected, by their number.
var _doubtful = []
var _run = null


func _init():
	for base in ["CoopRules", "SurvivorRules"]:
		var script = GDScript.new()
		script.source_code = RIGGED % base
		script.reload()
		NetMatch.add_rules(script)


func begin(rules_name, slots, match_options = {}, match_seed = 1):
	if _steps:
		run()
	_start = [rules_name, slots, match_options, match_seed]
	_steps = []
	_doubtful = []
	_run = null


func run():
	if _run == null:
		_run = NetMatch.simulate(_start[0], _start[1], _steps, _start[2], _start[3])
		expect(_run.ok, _run.text)
		for number in _run.answers.size():
			var answer = _run.answers[number]
			var what = "command %d: %s %s" % [number, answer.reason, answer.text]
			expect(answer.accepted or number in _doubtful, what)
	return _run


func state():
	return run().state


func board(index = 0):
	return state().boards[index]


func seat(slot):
	return state().seats[slot]


## A number of ticks, a command that must be accepted, or a change of presence.
func step(what):
	_steps.append(what)
	_run = null


func presence(slot, event):
	step({"slot": slot, "presence": event})


func rig(path, value, slot = 0):
	step([slot, "rig", [path, value]])


## The command must be rejected for that reason, and change nothing.
func refused(reason, slot, command, args = []):
	var before = state()
	_doubtful.append(run().answers.size())
	step([slot, command, args])
	expect_eq(run().answers[-1].reason, reason, "%s%s" % [command, args])
	expect_eq(state(), before, "the state after " + reason)


## Five cells in a row, off the route. `batch` counts a slot's rounds from 0.
func cells_of(slot, batch = 0):
	return range(5).map(func(number): return Vector2i(7 + number, 20 + slot + 4 * batch))


## Replaces the hand. A gem is a kind, or a kind and a grade.
func deal(slot, gems):
	var gem_of = func(gem):
		return {"kind": gem[0], "grade": gem[1]} if gem is Array else {"kind": gem, "grade": 0}
	rig(["seats", slot, "hand"], gems.map(gem_of), slot)


func place_five(slot, batch = 0):
	for cell in cells_of(slot, batch):
		step([slot, "place", [cell]])
	return cells_of(slot, batch)


## Places five and keeps the first, whose cell it returns.
func build(slot, batch = 0):
	var cell = place_five(slot, batch)[0]
	step([slot, "keep", [cell]])
	return cell


## Starts the wave now, through a deadline that has passed.
func start_wave(slot = 0):
	rig(["deadline"], 0, slot)
	step(1)


func empty_wave(index, slot = 0):
	rig(["wave", "count"], 1, slot)
	rig(["boards", index, "spawned"], 1, slot)
	rig(["boards", index, "enemies"], {}, slot)


## Skips the wave, up to the next round's first tick.
func next_round(slot = 0):
	start_wave(slot)
	for index in _start[1] if _start[0] == SurvivorRules.NAME else 1:
		empty_wave(index, slot)
	step(1 + GemsRules.RESPITE_TICKS)


## An enemy that has come that far, in cells.
func enemy(cells, health = 1000):
	var made = {"at": roundi(cells * Maze.UNIT), "health": health, "slow": 0, "slow_until": 0}
	return made.merged({"poison": 0, "poison_until": 0})


## An enemy reaches that board's castle in the next tick.
func leak(index, slot = 0):
	rig(["boards", index, "enemies", 99], enemy(9999), slot)
