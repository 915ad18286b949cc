extends Node
## Assertions and waits. A failed one marks the case and lets it go on.

## For waits whose length is not under test.
const PATIENCE_S = 20.0
## Added to each promised time, because the tests share a few cores.
const SLACK_S = 1.5

## The NAME=VALUE pairs of the command line.
var options = {}
var failed = false


func fail(why):
	failed = true
	push_error("FAILED: " + why)


func expect(holds, what):
	if not holds:
		fail(what)


## Types count, at every depth: 1 is not 1.0. NAN equals NAN.
func expect_eq(actual, wanted, what = "values differ"):
	if [actual] != [wanted] and var_to_str(actual) != var_to_str(wanted):
		fail("%s: %s is not %s" % [what, _show(actual), _show(wanted)])


func expect_in(part, text):
	expect(text.containsn(part), '"%s" does not say "%s"' % [text, part])


## From now on the log may hold errors with this text, and it must hold one (or such a warning).
func expect_error(text):
	print("expect error: ", text)


## The same for a script error in rules that are faulty on purpose.
func expect_script_error(text):
	print("expect failing script: ", text)


## Says why a case is skipped, if it is.
func skips(is_skipped, reason):
	if is_skipped:
		print("skipped: ", reason)
	return is_skipped


## For a case that needs to hear of errors.
func lacks_logger():
	return skips(not ClassDB.class_exists("Logger"), "Godot has no Logger before 4.5")


func expect_within(promised_s, since_s, what):
	var took = clock() - since_s
	print("%s took %.2f s" % [what, took])
	expect(took <= promised_s + SLACK_S, "%s took %.2f s, not %s s" % [what, took, promised_s])


func clock():
	return Time.get_ticks_usec() / 1e6


func wait_until(condition, what, patience_s = PATIENCE_S):
	# After one failure the later waits are mostly in vain too.
	var deadline = clock() + (1.0 if failed else patience_s)
	while not condition.call():
		if clock() > deadline:
			fail("waited in vain for " + what)
			return false
		await get_tree().process_frame
	return true


func wait_s(seconds):
	var end = clock() + seconds
	while clock() < end:
		await get_tree().process_frame


## Removes and returns the oldest `{type, data, from}` of this type from `reader.letters`.
func take(reader, type):
	var is_wanted = func(letter): return letter.type == type
	if not await wait_until(func(): return reader.letters.any(is_wanted), type):
		return {"type": type, "data": {}, "from": ""}
	return reader.letters.pop_at(reader.letters.find_custom(is_wanted))


func letters_of(reader, type):
	return reader.letters.filter(func(letter): return letter.type == type)


## Whether the Rust side has given this cue. On Windows a file exists a moment before it opens.
func has_cue(cue):
	return _read_cue(cue) != null


## Waits for a cue and returns its text.
func wait_for_cue(cue):
	var deadline = clock() + 600.0
	while not has_cue(cue) and clock() < deadline:
		await get_tree().process_frame
	expect(has_cue(cue), "waited in vain for the cue " + cue)
	return _read_cue(cue) if has_cue(cue) else ""


func _read_cue(cue):
	if OS.has_feature("web"):
		return JavaScriptBridge.eval("cues[%s]" % JSON.stringify(cue), true)
	var file = FileAccess.open(OS.get_environment("DELTAPLAN_CUES").path_join(cue), FileAccess.READ)
	return file.get_as_text() if file else null


func _show(value):
	return var_to_str(value).replace("\n", " ").left(1500)
