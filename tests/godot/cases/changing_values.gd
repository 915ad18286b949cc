extends "res://support/match_case.gd"
## A view shows whatever a script has done to its state, and an old view never changes. Both rest on
## how the engine keeps its containers, so the file also runs with the addon kept to the API.

## Each command makes one random edit in place, and answers with what the state then is.
const EDITS = """
var rng = RandomNumberGenerator.new()
func _setup():
	rng.seed = 7
	state = {"units": {}, "typed": Dictionary({}, TYPE_INT, "", null, TYPE_INT, "", null)}
	for id in 6:
		state.units[id] = {"hp": id, "name": "unit", "path": PackedInt32Array([id]), "bag": [[id]]}
func leaf():
	return [
		0, 0.0, -0.0, false, 1, 1.0, true, null, "", "unit", &"unit", ^"unit", "u" + str(rng.randi() % 3),
		Vector2(1, 0), Vector2i(1, 0), Transform3D(), PackedByteArray([1]), PackedStringArray(["a"]),
		[], {}, [1], Array([1], TYPE_INT, "", null), {"hp": 1}, {0: 1},
	][rng.randi() % 24]
func edit(holder):
	var keys = holder.keys() if holder is Dictionary else range(holder.size())
	var key = keys[rng.randi() % keys.size()] if keys else null
	var item = holder[key] if keys else null
	var is_typed = holder.is_typed()
	if (item is Dictionary or item is Array) and rng.randi() % 8:
		edit(item)
	elif item is PackedInt32Array or item is PackedByteArray:
		holder[key][0] += 1
	elif item is PackedStringArray:
		holder[key][0] += "b"
	elif item is String and item and rng.randi() % 2:
		holder[key][0] = "x" if item[0] != "x" else "y"
	elif item is int and rng.randi() % 4:
		holder[key] += 1
	elif keys and rng.randi() % 2:
		holder[key] = 2 if is_typed else leaf()
	elif holder is Array and rng.randi() % 2:
		holder.insert(0, 3 if is_typed else leaf())
	elif holder is Array:
		holder.pop_front()
	elif keys and rng.randi() % 2:
		holder.erase(key)
		holder[key] = item
	else:
		holder[rng.randi() % 5] = 4 if is_typed else leaf()
func do_edit(_slot):
	edit(state.units[rng.randi() % 6] if rng.randi() % 8 else state.typed)
	return accept(var_to_str(state).replace('&"', '"').md5_text())
"""


func test_the_view_follows_every_kind_of_edit_and_kept_parts_stay_as_they_were():
	var node = offline(EDITS)
	var kept = []
	var forms = {}
	for step in 1500:
		var answer = node.command("edit")
		if step % 5 == 0:
			answer = await answer
		# Any call that takes effect at once also delivers the view.
		node.set_ready(true)
		var form = var_to_str(node.view).md5_text()
		forms[form] = true
		if step % 5 == 0:
			expect_eq(answer.data, form, "step %d" % step)
		if step % 7 == 0:
			var unit = node.view.units[step % 6]
			var part = [node.view, unit, node.view.units.duplicate(), unit.values()][step % 4]
			kept.append([part, var_to_str(part)])
		if failed:
			return
	expect(forms.size() > 1000, "only %d steps have changed the view" % forms.size())
	for pair in kept:
		expect_eq(var_to_str(pair[0]), pair[1], "a kept part")


func test_what_one_view_writes_shows_in_the_next():
	var node = offline(
		"""
var shared = {"calls": [0]}
func _view(_slot):
	shared.calls[0] += 1
	return {"shared": shared, "calls": shared.calls[0]}
""",
		2
	)
	for slot in [1, 0, 1]:
		node.slot = slot
		expect_eq(node.view.shared.calls, [node.view.calls])
		expect(node.view.shared.is_read_only(), "the view is locked")


func test_a_read_that_fails_halfway_hides_no_change_from_the_next():
	var node = offline(
		"""
var last = null
func _setup():
	state = {"first": 0}
func _view(_slot):
	return {"first": state.first, "last": last}
func do_set(_slot, is_faulty: bool):
	state.first = 1
	last = self if is_faulty else null
	return accept()
"""
	)
	expect_error("can't be sent or stored")
	await node.command("set", [true])
	expect_eq(node.view.first, 0)
	await node.command("set", [false])
	expect_eq(node.view.first, 1)
