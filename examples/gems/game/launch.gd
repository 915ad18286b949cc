class_name Launch
extends RefCounted
## The arguments after Godot's `--`, such as `--server=127.0.0.1`.


static func value(key: String, otherwise := "") -> String:
	for argument in OS.get_cmdline_user_args():
		if argument.begins_with("--%s=" % key):
			return argument.substr(key.length() + 3)
	return otherwise
