class_name Launch
extends RefCounted
## How the game was started: the arguments after Godot's `--`, such as `--name=Ann`, and its page.


static func value(key: String, otherwise := "") -> String:
	for argument in OS.get_cmdline_user_args():
		if argument.begins_with("--%s=" % key):
			return argument.substr(key.length() + 3)
	return otherwise


## The server that has served this page, or "" outside a browser.
static func page_server() -> String:
	if not OS.has_feature("web"):
		return ""
	var location := JavaScriptBridge.get_interface("location")
	return "%s://%s" % ["wss" if location.protocol == "https:" else "ws", location.host]
