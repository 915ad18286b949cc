extends VBoxContainer
## The zones on this network, and on request a server's public ones. It listens only while it shows.

@warning_ignore_start(
	"inferred_declaration",
	"return_value_discarded",
	"shadowed_global_identifier",
	"unsafe_call_argument"
)

signal chosen(code: String, address: String)
signal failed(code: String, text: String)

const Widgets := preload("widgets.gd")
const Words := preload("words.gd")

var _zone: NetZoneNode
var _server: Callable
var _discovery: LanDiscoveryNode
var _hint: Label
var _rows: Control
var _ask: Button
var _public: Array = []
var _has_asked: bool = false


## `server` gives the address that the player has typed.
func _init(zone: NetZoneNode, server: Callable) -> void:
	_zone = zone
	_server = server
	_rows = Widgets.column(self)
	_rows.name = "Zones"
	_hint = Widgets.label(self, "", &"NetLobbyHint")
	_ask = Widgets.button(self, "List public games", _list_public)
	_ask.name = "ListPublic"


func _ready() -> void:
	if not OS.has_feature("web"):
		_discovery = get_node_or_null(^"/root/LanDiscovery")
	if _discovery:
		_discovery.zones_changed.connect(_show)
	visibility_changed.connect(_follow_visibility)
	_follow_visibility()


func _exit_tree() -> void:
	if _discovery:
		_discovery.stop_listening()


func _notification(what: int) -> void:
	if what == NOTIFICATION_TRANSLATION_CHANGED and is_node_ready():
		_show.call_deferred()


func _follow_visibility() -> void:
	if _discovery and is_visible_in_tree():
		_discovery.start_listening()
	elif _discovery:
		_discovery.stop_listening()
	_show()


func _list_public() -> void:
	var address: String = _server.call()
	if address.is_empty():
		failed.emit("NO_SERVER", "")
		return
	var result: Dictionary = await _zone.list_zones(address)
	_public = result.zones
	_has_asked = result.ok
	failed.emit(result.error, result.text)
	_show()


## A zone keeps its button, so that the list moves neither the focus nor a finger's target.
func _show() -> void:
	var stale := _rows.get_children()
	for zone: Dictionary in _discovery.zones if _discovery else []:
		var notes: Array[String] = [Words.say("nearby")]
		if not zone.same_version:
			notes.append(Words.say("another version"))
		var address := "%s:%d" % [zone.address, zone.port]
		stale.erase(_show_zone(zone, address, zone.host_name, notes))
	for zone: Dictionary in _public:
		var notes: Array[String] = ["%d/%d" % [zone.pilots_count, zone.player_limit]]
		if zone.is_locked:
			notes.append(Words.say("locked"))
		stale.erase(
			_show_zone(zone, zone.address, zone.title if zone.title else zone.leader_name, notes)
		)
	for row: Node in stale:
		_rows.remove_child(row)
		row.queue_free()
	_hint.text = (
		_empty_text() if _rows.get_child_count() == 0 or (_has_asked and not _public) else ""
	)
	_hint.visible = _hint.text != ""


## The owner's text comes last, where it can neither push the rest out nor pass for it.
func _show_zone(
	zone: Dictionary, address: String, owners_text: String, notes: Array[String]
) -> Button:
	var key := ("%s %s" % [zone.code, address]).md5_text()
	var button: Button = _rows.get_node_or_null(key)
	if not button:
		button = Widgets.button(_rows, "", chosen.emit.bind(zone.code, address))
		button.name = key
		button.alignment = HORIZONTAL_ALIGNMENT_LEFT
		button.text_overrun_behavior = TextServer.OVERRUN_TRIM_ELLIPSIS
	if zone.get("needs_password", false):
		notes.append(Words.say("password"))
	button.text = "%s (%s) · %s" % [zone.code, ", ".join(notes), owners_text.replace("\n", " ")]
	return button


func _empty_text() -> String:
	if _has_asked:
		return Words.say("The server has no public games.")
	if not _discovery:
		return ""
	if _discovery.is_listening():
		return Words.say("Looking for games on this network…")
	return Words.say("Games nearby can't be listed. Type the host's address and the code.")
