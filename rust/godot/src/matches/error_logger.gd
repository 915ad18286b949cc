extends Logger
## Tells the match layer of errors. Logger is new in Godot 4.5, so this is compiled only there.

@warning_ignore_start("inferred_declaration")

var report: Callable


func _log_error(
	_function: String,
	file: String,
	line: int,
	code: String,
	rationale: String,
	_editor_notify: bool,
	error_type: int,
	script_backtraces: Array[ScriptBacktrace]
) -> void:
	if error_type == ERROR_TYPE_WARNING or OS.get_thread_caller_id() != OS.get_main_thread_id():
		return
	var place := "%s:%d" % [file, line]
	# The engine names its own source or the base class, and the author needs their own line.
	for backtrace: ScriptBacktrace in script_backtraces:
		for frame: int in backtrace.get_frame_count():
			var script := backtrace.get_frame_file(frame)
			if not script.ends_with("/net_match_rules.gd"):
				place = "%s:%d" % [script, backtrace.get_frame_line(frame)]
				break
	report.call("%s: %s" % [place, rationale if rationale else code])
