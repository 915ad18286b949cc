@tool
extends EditorPlugin
## Runs inside the editor: switches the plugin on and off, edits a scene, and reads each node's
## help page.

const ADDON = "res://addons/deltaplan_net/"
const CLASSES = [
	"NetClientNode",
	"LocalServer",
	"LanDiscoveryNode",
	"NetZoneNode",
	"NetPilotsNode",
	"NetMatchNode"
]
const AUTOLOADS = ["NetClient", "LanDiscovery", "NetZone", "NetPilots", "NetMatch"]
## What the editor shows in place of a missing description.
const UNDESCRIBED = "There is currently no description"


func _ready():
	await get_tree().process_frame
	while EditorInterface.get_resource_filesystem().is_scanning():
		await get_tree().process_frame
	await get_tree().create_timer(1.0).timeout
	await check_plugin()
	check_scene()
	for native_class in CLASSES + ["NetReplay"]:
		await check_help(native_class)
	print("checked the editor")
	get_tree().quit()


func expect(holds, what):
	if not holds:
		push_error("FAILED: " + what)


func autoload_files():
	var files = []
	for autoload in AUTOLOADS:
		var value = ProjectSettings.get_setting("autoload/" + autoload, "").trim_prefix("*")
		files.append(load(value).resource_path.get_file() if value else "")
	return files


func check_plugin():
	EditorInterface.set_plugin_enabled("deltaplan_net", true)
	await get_tree().process_frame
	var wanted = [
		"net_client.gd", "own_discovery.gd", "net_zone.gd", "net_pilots.gd", "net_match.gd"
	]
	expect(autoload_files() == wanted, "enabled, the autoloads are %s" % [autoload_files()])
	var saved = ConfigFile.new()
	saved.load("res://project.godot")
	var order = saved.get_section_keys("autoload")
	expect(order[0] == "NetLibrary", "the autoloads load in the order %s" % [order])
	var is_contract = func(setting): return setting.name == "deltaplan_net/contract"
	var settings = ProjectSettings.get_property_list().filter(is_contract)
	expect(settings and settings[0].hint_string == "*.proto", "the contract setting is declared")
	expect(ProjectSettings.has_setting("deltaplan_net/rules"), "the rules setting is declared")
	expect(ProjectSettings.has_setting("deltaplan_net/fallback/net_client"), "so is a fallback")

	EditorInterface.set_plugin_enabled("deltaplan_net", false)
	await get_tree().process_frame
	wanted = ["", "own_discovery.gd", "", "", ""]
	expect(autoload_files() == wanted, "disabled, the autoloads are %s" % [autoload_files()])


## In the editor the nodes are placeholders, which must save what is set and nothing else.
func check_scene():
	var root = Node.new()
	for native_class in CLASSES:
		var node = ClassDB.instantiate(native_class)
		root.add_child(node, true)
		node.owner = root
	root.get_node("NetZoneNode").set("client_node", root.get_node("NetClientNode"))
	root.get_node("NetZoneNode").set("host_port", 9000)
	root.get_node("NetPilotsNode").set("zone_node", root.get_node("NetZoneNode"))
	var scene = PackedScene.new()
	scene.pack(root)
	root.free()
	var saved = {}
	var state = scene.get_state()
	for node in state.get_node_count():
		for index in state.get_node_property_count(node):
			saved[state.get_node_property_name(node, index)] = state.get_node_property_value(
				node, index
			)
	var wanted = {"client_node": ^"../NetClientNode", "zone_node": ^"../NetZoneNode"}
	expect(saved == wanted.merged({"host_port": 9000}), "the scene holds %s" % saved)


func check_help(native_class):
	var page = await help_page(native_class)
	var members = ClassDB.class_get_method_list(native_class, true)
	members += ClassDB.class_get_signal_list(native_class, true)
	members += ClassDB.class_get_property_list(native_class, true)
	var accessors = []
	for property in ClassDB.class_get_property_list(native_class, true):
		accessors.append(ClassDB.class_get_property_getter(native_class, property.name))
		accessors.append(ClassDB.class_get_property_setter(native_class, property.name))
	for member in members:
		if not member.name.begins_with("_") and StringName(member.name) not in accessors:
			expect(member.name in page, "the help lacks %s.%s" % [native_class, member.name])
	var lines = page.split("\n", false)
	for index in lines.size():
		expect(
			UNDESCRIBED not in lines[index], "%s: no help for %s" % [native_class, lines[index - 1]]
		)

	var extension = ConfigFile.new()
	extension.load(ADDON + "deltaplan_net.gdextension")
	var icon = load(ADDON + extension.get_value("icons", native_class))
	expect(icon is Texture2D and icon.get_width() == 16, native_class + " has an icon")


func help_page(native_class):
	var editor = EditorInterface.get_script_editor()
	editor.goto_help("class_name:" + native_class)
	var help = editor.find_children(native_class, "EditorHelp", true, false)[0]
	var label = help.find_children("*", "RichTextLabel", false, false)[0]
	while not label.is_finished() or label.get_parsed_text().is_empty():
		await get_tree().process_frame
	return label.get_parsed_text()
