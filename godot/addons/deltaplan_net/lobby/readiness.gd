extends Node
## Who is ready, and when play begins: at each player's will, on the leader's word, or with a match.

@warning_ignore_start(
	"inferred_declaration",
	"return_value_discarded",
	"shadowed_global_identifier",
	"unsafe_call_argument"
)

signal changed

## The zone's property, and each player's.
const STARTED: String = "is_started"
const READY: String = "is_ready"
const OVER: Array[String] = ["finished", "aborted"]

## The queue has made this zone, so nobody can open another match in it.
var is_from_queue: bool = false

var _zone: NetZoneNode
var _matches: NetMatchNode
var _waits_for_all: bool
var _open_match: Callable
## This player has begun at will, or has been in the match that is running or has just ended.
var _has_begun: bool = false


## `open` takes `matches`, and opens its lobby.
func _init(zone: NetZoneNode, matches: NetMatchNode, waits_for_all: bool, open: Callable) -> void:
	_zone = zone
	_matches = matches
	_waits_for_all = waits_for_all
	_open_match = open
	zone.zone_left.connect(_on_zone_left)
	zone.property_changed.connect(_on_property_changed.unbind(1))
	zone.lobby_changed.connect(_announce)
	zone.peer_property_changed.connect(_announce.unbind(3))
	zone.leader_changed.connect(_announce.unbind(2))
	for news: Signal in [
		zone.zone_entered, zone.peer_joined, zone.peer_left, zone.peer_away, zone.peer_returned
	]:
		news.connect(_announce.unbind(1))
	if matches:
		matches.phase_changed.connect(_on_phase_changed)
		matches.players_changed.connect(_announce)


func is_playing() -> bool:
	if _waits_for_all and not _matches:
		return is_same(_zone.properties.get(STARTED), true)
	return _has_begun


## Whether players say that they are ready just now.
func is_gathering() -> bool:
	return (_matches != null or _waits_for_all) and not is_playing()


func is_over() -> bool:
	return _matches != null and _matches.phase in OVER


func is_recovering() -> bool:
	return _matches != null and _matches.phase == "recovering"


func is_ready(id: String) -> bool:
	if not _matches:
		return is_same(_zone.peer_properties(id).get(READY), true)
	for player: Dictionary in _matches.players if _matches.phase == "lobby" else []:
		if player.id == id:
			return player.is_ready
	return false


## Whether the leader may start now. A match then goes without those who aren't ready.
func can_start() -> bool:
	if _matches:
		return _matches.phase == "lobby"
	for id: String in _zone.peer_ids():
		if id != _zone.my_id and not is_ready(id):
			return false
	return true


## The seconds until a match starts anyway, or INF.
func time_left() -> float:
	return _matches.lobby_time_left() if _matches else INF


## After a match it asks for the next.
func set_ready(is_on: bool) -> void:
	if _matches:
		_has_begun = false
		_matches.set_ready(is_on)
		open_match()
	elif _waits_for_all:
		_zone.set_my_property(READY, is_on)
	else:
		_has_begun = true
	_announce()


func start() -> void:
	if _matches:
		_matches.start_now()
	elif can_start():
		_zone.set_property(STARTED, true)


## Does nothing unless this game leads, and no lobby is open.
func open_match() -> void:
	if _matches and _zone.is_leader() and (_matches.phase == "none" or is_over()):
		_open_match.call(_matches)


func leave() -> void:
	if _matches and not _zone.in_zone and not is_over():
		_matches.abort()
	_zone.leave_zone()
	_on_zone_left()


func _announce() -> void:
	changed.emit()


func _on_zone_left() -> void:
	_has_begun = false
	is_from_queue = false
	_announce()


## Each round needs everyone's word anew.
func _on_property_changed(key: String) -> void:
	if key == STARTED and _waits_for_all and is_ready(_zone.my_id):
		_zone.set_my_property(READY, null)
	_announce()


## A game goes on showing a match that has ended, until its player or the leader asks for the next.
func _on_phase_changed(phase: String) -> void:
	if phase in ["none", "lobby"]:
		_has_begun = false
	elif phase not in OVER and not _matches.view.is_empty():
		_has_begun = true
	_announce()
