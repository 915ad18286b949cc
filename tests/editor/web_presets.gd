@tool
extends EditorPlugin
## Runs inside the editor: exports a pack for each of many presets for the web, on templates that
## have only the files which the plugin looks at, and reads its messages.

const BIN = "res://addons/deltaplan_net/bin/web/"
const LIBRARIES = ["deltaplan_net.wasm", "deltaplan_net.threads.wasm"]
const EXTENSIONS = "variant/extensions_support"
const THREADS = "variant/thread_support"
const DEBUG = "custom_template/debug"
const RELEASE = "custom_template/release"
const SHELL = "html/custom_html_shell"
const POOL = "threads/godot_pool_size"
const PWA = "progressive_web_app/enabled"
const ISOLATION = "progressive_web_app/ensure_cross_origin_isolation_headers"
const HEADERS = "note: Cross-Origin-Embedder-Policy: require-corp"

var web = ClassDB.instantiate("EditorExportPlatformWeb")


func _ready():
	await get_tree().process_frame
	while EditorInterface.get_resource_filesystem().is_scanning():
		await get_tree().process_frame
	await get_tree().create_timer(1.0).timeout
	DirAccess.make_dir_recursive_absolute(BIN)
	for library in LIBRARIES:
		write(BIN + library, "")
	check_variant()
	check_templates()
	check_the_rest()
	check_libraries()
	web = null
	print("checked the presets")
	get_tree().quit()


func check_variant():
	check({}, [], true)
	check({EXTENSIONS: false}, ["Extensions Support is off"], false, EXTENSIONS)
	check({THREADS: true}, [HEADERS], true)
	check({THREADS: true, PWA: true}, [], true)
	check({THREADS: true, PWA: true, ISOLATION: false}, [HEADERS], true)


func check_templates():
	var plain = template("plain", {"godot.js": ""})
	var single = template("single", {"godot.js": "", "godot.side.wasm": ""})
	var script = "// © Godot\nvar a=self.name?.startsWith('em-pthread');"
	var threaded = template("threaded", {"godot.js": script, "godot.side.wasm": ""})
	check({DEBUG: single}, [], true)
	check({DEBUG: threaded, THREADS: true, PWA: true}, [], true)
	check({DEBUG: plain + " "}, ["Custom Template > Debug has no extension support"], false, DEBUG)
	check({DEBUG: threaded}, ["Debug was built with threads. Turn Thread Support on"], false, DEBUG)
	var needs_threads = {DEBUG: single, THREADS: true, PWA: true}
	check(needs_threads, ["was built without threads. Turn Thread Support off"], false, DEBUG)
	check({RELEASE: plain}, [], true, RELEASE)
	check({RELEASE: plain}, ["Custom Template > Release has no"], false, RELEASE, "release")


func check_the_rest():
	check({SHELL: write("user://good.html", "new Engine($GODOT_CONFIG)")}, [], true)
	var shell = write("user://bad.html", "new Engine({executable: 'index'})")
	check({SHELL: shell}, ["Custom HTML Shell must pass $GODOT_CONFIG"], true, SHELL)
	check({POOL: 8}, [], true)
	if web.create_preset().has(POOL):
		var pool = {THREADS: true, PWA: true, POOL: 8}
		check(pool, ["Godot Pool Size must be less"], true, POOL)


func check_libraries():
	DirAccess.remove_absolute(BIN + LIBRARIES[1])
	var cure = "threads.wasm is missing. Install a build of the addon that has it, or turn Thread"
	check({THREADS: true, PWA: true}, [cure + " Support off"], false, THREADS)
	DirAccess.rename_absolute(BIN + LIBRARIES[0], BIN + LIBRARIES[1])
	check({}, ["or turn Thread Support on"], false, THREADS)
	ProjectSettings.set_setting("deltaplan_net/fallback/net_client", "res://own_discovery.gd")
	check({}, ["note: will run its fallback scripts. Thread Support is off"], false, THREADS)
	ProjectSettings.set_setting("deltaplan_net/fallback/net_client", "")
	DirAccess.rename_absolute(BIN + LIBRARIES[1], BIN + LIBRARIES[0])


## Each of `wanted` is part of a warning, or of a note. `marked` has a warning in the dialog.
func check(settings, wanted, has_library, marked = "", kind = "debug"):
	var preset = web.create_preset()
	preset.set(EXTENSIONS, true)
	for setting in settings:
		preset.set(setting, settings[setting])
	var shown = [EXTENSIONS, THREADS, DEBUG, RELEASE, SHELL, POOL].filter(
		func(setting): return preset.call("_get_property_warning", setting) != ""
	)
	expect(shown == ([marked] if marked else []), "%s: the dialog marks %s" % [settings, shown])

	web.clear_messages()
	web.export_pack(preset, kind == "debug", "user://game.pck")
	var messages = []
	for index in web.get_message_count():
		var is_note = web.get_message_type(index) == EditorExportPlatform.EXPORT_MESSAGE_INFO
		messages.append([is_note, web.get_message_text(index)])
	var is_right = messages.size() == wanted.size()
	for index in wanted.size() if is_right else 0:
		var text = wanted[index].trim_prefix("note: ")
		is_right = is_right and messages[index][0] == (text != wanted[index])
		is_right = is_right and text in messages[index][1]
	expect(is_right, "%s: the export says %s" % [settings, messages])

	var pack = FileAccess.get_file_as_bytes("user://game.pck").hex_encode()
	var has_extension = "entry_symbol".to_ascii_buffer().hex_encode() in pack
	expect(has_extension == has_library, "%s: the pack has the wrong files" % settings)


func template(title, files):
	var zip = ZIPPacker.new()
	var path = ProjectSettings.globalize_path("user://%s.zip" % title)
	zip.open(path)
	for file in files:
		zip.start_file(file)
		zip.write_file(files[file].to_utf8_buffer())
		zip.close_file()
	zip.close()
	return path


func write(path, text):
	FileAccess.open(path, FileAccess.WRITE).store_string(text)
	return path


func expect(holds, what):
	if not holds:
		push_error("FAILED: " + what)
