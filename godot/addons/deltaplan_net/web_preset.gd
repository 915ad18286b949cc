@tool
extends RefCounted
## Finds the settings of a preset for the web with which the page would hang, or lack the library.

@warning_ignore_start("inferred_declaration", "shadowed_global_identifier")

const LibraryFile := preload("library_file.gd")

const EXTENSIONS := "variant/extensions_support"
const THREADS := "variant/thread_support"
const DEBUG_TEMPLATE := "custom_template/debug"
const RELEASE_TEMPLATE := "custom_template/release"
const SHELL := "html/custom_html_shell"
const POOL := "threads/godot_pool_size"
## Emscripten gives its workers this name, and a minifier keeps it.
const SIGN_OF_THREADS := "em-pthread"

var _folder: String
var _option: Callable


## [param folder] is the addon's, and [param option] gives a setting of the preset.
func _init(folder: String, option: Callable) -> void:
	_folder = folder
	_option = option


## What is wrong with one setting, or "".
func fault_of(setting: String) -> String:
	match setting:
		EXTENSIONS:
			return _check_extensions()
		THREADS:
			return _check_library()
		DEBUG_TEMPLATE, RELEASE_TEMPLATE:
			return _check_template(setting)
		SHELL:
			return _check_shell()
		POOL:
			return _check_pool()
	return ""


## The faults that keep the library from loading in an export to [param path].
func obstacles(is_debug: bool, path: String) -> Array[String]:
	var template := DEBUG_TEMPLATE if is_debug else RELEASE_TEMPLATE
	return _found([fault_of(EXTENSIONS), fault_of(THREADS), fault_of(template), _check_path(path)])


## The other faults.
func risks() -> Array[String]:
	return _found([fault_of(SHELL), fault_of(POOL)])


## What the web server must do for this export, or "".
func advice() -> String:
	var isolates := _is_on("progressive_web_app/ensure_cross_origin_isolation_headers")
	if not _is_on(THREADS) or (isolates and _is_on("progressive_web_app/enabled")):
		return ""
	return (
		"Thread Support is on, so the page starts only if its server sends"
		+ ' "Cross-Origin-Opener-Policy: same-origin" and'
		+ ' "Cross-Origin-Embedder-Policy: require-corp". If it can\'t, turn on both Enabled and'
		+ " Ensure Cross Origin Isolation Headers under Progressive Web App."
	)


func _check_extensions() -> String:
	if _is_on(EXTENSIONS):
		return ""
	return "Extensions Support is off in the preset. Turn it on, under Variant."


func _check_library() -> String:
	var has_threads := _is_on(THREADS)
	var library := _library(has_threads)
	if library.is_empty() or LibraryFile.exists(library):
		return ""
	var cure := "Install a build of the addon that has it"
	if LibraryFile.exists(_library(not has_threads)):
		cure += ", or turn Thread Support " + _word_for(not has_threads)
	var fault := "Thread Support is %s in the preset, and its library %s is missing. %s."
	return fault % [_word_for(has_threads), library, cure]


## Godot uses a custom template whatever the preset's Variant says. It reports an unreadable one.
func _check_template(setting: String) -> String:
	var path := _text(setting)
	var zip := ZIPReader.new()
	if not FileAccess.file_exists(path) or zip.open(path) != OK:
		return ""
	var files := zip.get_files()
	if "godot.js" not in files:
		return ""
	var title := "Custom Template > %s" % setting.get_file().capitalize()
	if "godot.side.wasm" not in files:
		return "%s has no extension support. Choose one built with dlink_enabled=yes." % title
	var has_threads := SIGN_OF_THREADS in zip.read_file("godot.js").get_string_from_ascii()
	if has_threads == _is_on(THREADS):
		return ""
	var fault := "%s was built %s threads. Turn Thread Support %s, or choose another template."
	return fault % [title, "with" if has_threads else "without", _word_for(has_threads)]


func _check_path(path: String) -> String:
	var engine := path.get_file().get_basename() + ".wasm"
	if engine.nocasecmp_to(_library(_is_on(THREADS)).get_file()) != 0:
		return ""
	return "With this Export Path the engine's %s would replace the library. Rename it." % engine


func _check_shell() -> String:
	var path := _text(SHELL)
	if not FileAccess.file_exists(path):
		return ""
	var html := FileAccess.get_file_as_string(path)
	if "$GODOT_CONFIG" in html or "gdextensionLibs" in html:
		return ""
	return "Custom HTML Shell must pass $GODOT_CONFIG to the engine, or it loads no library."


## Godot 4.4 has neither setting.
func _check_pool() -> String:
	var workers: Variant = _option.call("threads/emscripten_pool_size")
	if not _is_on(THREADS) or workers == null or _option.call(POOL) < workers:
		return ""
	return "Godot Pool Size must be less than Emscripten Pool Size, or the page may hang."


func _library(has_threads: bool) -> String:
	var tags := ["web", "single", "wasm32", "threads" if has_threads else "nothreads"]
	return LibraryFile.path_for(_folder, tags.has)


func _is_on(setting: String) -> bool:
	return _option.call(setting) == true


func _text(setting: String) -> String:
	return str(_option.call(setting)).strip_edges()


static func _word_for(is_on: bool) -> String:
	return "on" if is_on else "off"


static func _found(faults: Array[String]) -> Array[String]:
	return faults.filter(func(fault: String) -> bool: return not fault.is_empty())
