extends Node
## The lobby's attempt to get into a zone, and the last thing that has gone wrong.

@warning_ignore_start(
	"inferred_declaration",
	"return_value_discarded",
	"shadowed_global_identifier",
	"unsafe_call_argument"
)

signal changed
signal failed(code: String)

const Words := preload("words.gd")

const WAITS: Dictionary[String, String] = {
	"players": "Looking for players…",
	"friends": "Waiting for your friends…",
	"worker": "Waiting for room on the server…",
	"penalty": "An earlier match keeps you out for now…",
	"start": "Starting…",
}

var _zone: NetZoneNode
var _matches: NetMatchNode
## Attempts that have yet to end. One that is replaced ends after the next has begun.
var _attempts: int = 0
## The queue's last word.
var _status: Dictionary = {}
var _code: String = ""
var _text: String = ""


func _init(zone: NetZoneNode, matches: NetMatchNode) -> void:
	_zone = zone
	_matches = matches
	zone.zone_error.connect(fail)
	zone.zone_entered.connect(_clear_error.unbind(1))
	if matches:
		matches.match_error.connect(fail)
		matches.phase_changed.connect(_on_phase_changed)
		matches.search_changed.connect(_on_search_changed)


func is_busy() -> bool:
	return _attempts > 0


func progress() -> String:
	if _status.is_empty():
		return Words.say("Connecting…")
	var seconds: float = _status.waited_s
	var waited := "%d:%02d" % [floori(seconds / 60.0), floori(seconds) % 60]
	return "%s %s" % [Words.say(WAITS.get(_status.waiting_for, WAITS.players)), waited]


## The line for the player, or "".
func error() -> String:
	var library := get_node_or_null(^"/root/NetLibrary")
	if library and library.get(&"problem"):
		return str(library.get(&"problem"))
	return Words.of_error(_code, _text) if _code else ""


## An empty code clears the line.
func fail(code: String, text: String) -> void:
	if code != "CANCELLED":
		_code = code
		_text = text
		changed.emit()
		failed.emit.call_deferred(code)


## Each of these three returns whether it has led into a zone.
func create(parameters: Dictionary, player_name: String, address: String) -> bool:
	_begin()
	_zone.create(parameters, player_name, address)
	return _end(await _zone.wait_for_entry())


func join(code: String, player_name: String, address: String) -> bool:
	_begin()
	_zone.join(code, player_name, address)
	return _end(await _zone.wait_for_entry())


## `queue` has the arguments of `find_match`.
func search(queue: Array, player_name: String, address: String) -> bool:
	if address.is_empty():
		fail("NO_SERVER", "")
		return false
	_begin()
	if not _matches.set_player(address, player_name):
		return _end({"ok": false, "error": "BAD_ADDRESS", "text": ""})
	return _end(await _matches.find_match(queue[0], queue[1], queue[2]))


func cancel() -> void:
	if _matches:
		_matches.cancel_search()
	_zone.leave_zone()


func _begin() -> void:
	_attempts += 1
	_status = {}
	_clear_error()


func _end(result: Dictionary) -> bool:
	_attempts -= 1
	fail(result.error, result.text)
	changed.emit()
	return result.ok


func _clear_error() -> void:
	fail("", "")


func _on_phase_changed(phase: String) -> void:
	if phase in ["lobby", "running"]:
		_clear_error()


func _on_search_changed(status: Dictionary) -> void:
	_status = status
	changed.emit()
