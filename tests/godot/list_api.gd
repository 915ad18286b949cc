extends SceneTree
## Prints each public member of the addon's nodes on a line, after "api: ".

const SCRIPTS = {
	"NetLibrary": "net_library.gd",
	"NetClient": "net_client.gd",
	"LanDiscovery": "lan_discovery.gd",
	"NetZone": "net_zone.gd",
	"NetPilots": "net_pilots.gd",
	"NetMatch": "net_match.gd",
	"NetMatchRules": "net_match_rules.gd",
	"NetInterpolator": "net_interpolator.gd",
	"NetLobby": "net_lobby.gd",
	"NetMultiplayerPeer": "net_multiplayer_peer.gd",
	"NetSpawner": "net_spawner.gd",
}
## Games call or override these, despite their underscores.
const ALSO_PUBLIC = ["_game_version", "_info", "_setup", "_tick", "_view", "_presence", "_restored"]


func _init():
	list_native("LocalServer", "LocalServer")
	list_native("NetReplay", "NetReplay")
	for autoload in SCRIPTS:
		var script = load("res://addons/deltaplan_net/" + SCRIPTS[autoload])
		var native = script.get_instance_base_type()
		say(autoload, "is %s, which extends %s" % [SCRIPTS[autoload], native])
		if native not in ["Node", "RefCounted", "MultiplayerSpawner", "CanvasLayer"]:
			list_native(autoload, native)
		list_members(
			autoload,
			script.get_script_method_list(),
			script.get_script_signal_list(),
			script.get_script_property_list(),
			script.get_script_constant_map()
		)
	quit()


func list_native(node, native):
	var properties = ClassDB.class_get_property_list(native, true)
	var accessors = []
	for property in properties:
		accessors.append(ClassDB.class_get_property_getter(native, property.name))
		accessors.append(ClassDB.class_get_property_setter(native, property.name))
		property.read_only = ClassDB.class_get_property_setter(native, property.name).is_empty()
	var is_no_accessor = func(method): return StringName(method.name) not in accessors
	var methods = ClassDB.class_get_method_list(native, true).filter(is_no_accessor)
	var constants = {}
	for constant in ClassDB.class_get_integer_constant_list(native, true):
		constants[constant] = ClassDB.class_get_integer_constant(native, constant)
	list_members(node, methods, ClassDB.class_get_signal_list(native, true), properties, constants)


func list_members(node, methods, signals, properties, constants):
	for method in methods.filter(is_public):
		var kind = "static func" if method.flags & METHOD_FLAG_STATIC else "func"
		say(node, "%s %s -> %s" % [kind, signature(method), type_of(method.return)])
	for one in signals.filter(is_public):
		say(node, "signal " + signature(one))
	for property in properties.filter(is_public):
		if not property.usage & (PROPERTY_USAGE_CATEGORY | PROPERTY_USAGE_GROUP):
			var note = " (read-only)" if property.get("read_only") else ""
			say(node, "var %s: %s%s" % [property.name, type_of(property), note])
	for constant in constants:
		if is_public({"name": constant}) and constants[constant] is not Script:
			say(node, "const %s = %s" % [constant, JSON.stringify(constants[constant])])


func is_public(member):
	return member.name.left(1) not in ["_", "@"] or member.name in ALSO_PUBLIC


func signature(method):
	var args = method.args.map(func(arg): return "%s: %s" % [arg.name, type_of(arg)])
	for index in method.default_args.size():
		args[index - method.default_args.size()] += " = " + var_to_str(method.default_args[index])
	return "%s(%s)" % [method.name, ", ".join(args)]


func type_of(value):
	if value.type == TYPE_NIL:
		return "Variant" if value.usage & PROPERTY_USAGE_NIL_IS_VARIANT else "void"
	return value.class_name if value.type == TYPE_OBJECT else type_string(value.type)


func say(node, member):
	print("api: %s %s" % [node, member])
