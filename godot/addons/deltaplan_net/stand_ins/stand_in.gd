extends Node
## The base of the classes that NetLibrary declares when the library is missing. Each has the
## members of its native class, and behaves as that does on a machine with no network.

@warning_ignore_start("inferred_declaration", "return_value_discarded")

## The text of every error.
static var problem: String = ""

var _report_failure: Callable


## An attempt fails in the next frame, so that a caller can await the signal or retry from it.
func _fail_later(report: Callable) -> bool:
	_report_failure = report
	var tree := Engine.get_main_loop() as SceneTree
	if not tree.process_frame.is_connected(_fail_now):
		tree.process_frame.connect(_fail_now, CONNECT_ONE_SHOT)
	return true


func _fail_now() -> void:
	var report := _report_failure
	_call_off()
	if report.is_valid():
		report.call()


func _call_off() -> void:
	_report_failure = Callable()


## A script that retries in a loop must let frames pass.
func _in_next_frame(result: Dictionary) -> Signal:
	var emitter := RefCounted.new()
	emitter.add_user_signal("finished")
	var finish := func() -> void: emitter.emit_signal("finished", result)
	(Engine.get_main_loop() as SceneTree).process_frame.connect(finish, CONNECT_ONE_SHOT)
	return Signal(emitter, "finished")
