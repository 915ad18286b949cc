extends "res://support/checks.gd"
## For a project whose warnings are errors.

const ADDON = "res://addons/deltaplan_net"


func list_warnings():
	for setting in ProjectSettings.get_property_list():
		if setting.name.begins_with("debug/gdscript/warnings/") and setting.type == TYPE_INT:
			print("warning: ", setting.name)


func compile_the_addon():
	for folder in [ADDON, ADDON + "/lobby", ADDON + "/stand_ins"]:
		for file in DirAccess.get_files_at(folder):
			if file.get_extension() == "gd":
				var script = load(folder.path_join(file))
				expect(script != null and script.get_instance_base_type() != &"", file)
