@tool
extends RefCounted
## The scripts that a game has named in its settings, to run where the library can't.

@warning_ignore_start("inferred_declaration")

const SETTING_PREFIX := "deltaplan_net/fallback/"
## The autoload or class that each setting replaces, by the setting's name.
const NODES: Dictionary[String, String] = {
	"net_client": "NetClient",
	"local_server": "LocalServer",
	"lan_discovery": "LanDiscovery",
	"net_zone": "NetZone",
	"net_pilots": "NetPilots",
}


## The paths by the settings' names. [param report] is told of each setting that names no script.
static func find(report: Callable) -> Dictionary[String, String]:
	var paths: Dictionary[String, String] = {}
	for key: String in NODES:
		var path := path_in(SETTING_PREFIX + key)
		if path.is_empty():
			continue
		if path.get_extension() == "gd" and ResourceLoader.exists(path):
			paths[key] = path
		else:
			var fault := "The setting %s names %s, which is no GDScript file of this game."
			report.call(fault % [SETTING_PREFIX + key, path])
	return paths


## A setting holds a path or a UID, after a star if it is an autoload with a global name.
static func path_in(setting: String) -> String:
	var path := str(ProjectSettings.get_setting(setting, "")).strip_edges().trim_prefix("*")
	var uid := ResourceUID.text_to_id(path)
	return ResourceUID.get_id_path(uid) if ResourceUID.has_id(uid) else path
