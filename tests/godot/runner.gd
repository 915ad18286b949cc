extends Node
## Runs `godot -- SCRIPT [only=METHOD] [NAME=VALUE ...]`: the script's `test_` methods, or the one
## named, each on a fresh instance. The Rust side fails the run on any script error in the log.


func _ready():
	var args = OS.get_cmdline_user_args()
	var options = {}
	for pair in args.slice(1):
		options[pair.get_slice("=", 0)] = pair.substr(pair.find("=") + 1)
	var script = load("res://" + args[0])
	var methods = _methods_of(script, options)
	var failed = methods.is_empty()
	var case = null
	for method in methods:
		# The last case is left standing, so that every run also tests quitting with live nodes.
		if case:
			case.queue_free()
			await get_tree().process_frame
		print("case: ", method)
		case = script.new()
		case.options = options
		add_child(case)
		await case.call(method)
		get_tree().paused = false
		failed = failed or case.failed
	get_tree().quit(1 if failed else 0)


func _methods_of(script, options):
	if script == null or not script.can_instantiate():
		return []
	var names = script.get_script_method_list().map(func(method): return method.name)
	if options.has("only"):
		return names.filter(func(method): return method == options.only)
	return names.filter(func(method): return method.begins_with("test_"))
