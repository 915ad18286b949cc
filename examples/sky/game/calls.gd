class_name Calls
extends Node
## What pilots tell each other as events: quick messages, and where a thermal is.

signal said(id: String, phrase: String)
signal marked(id: String)
signal unmarked(id: String)
## The player's own call was not sent. `sentence` says why.
signal refused(sentence: String)

## A message travels as its number, so each pilot reads it in their own language.
const PHRASES: Array[String] = [
	"Follow me!", "Wait for me!", "On my way!", "I'm going to land.", "Well flown!", "Thanks!"
]
const MARKER_S := 90.0
## Air that rises more slowly than this (m/s) is not worth a friend's detour.
const WEAKEST_LIFT := 0.5
const PERIOD_S := 2.0
const BURST := 3


class Marker:
	var position: Vector3
	var lift: float
	var ends_at: float


## Each pilot has one at most, under their id.
var markers: Dictionary[String, Marker] = {}

var _flight: Flight
var _own_throttle := Throttle.new(PERIOD_S, BURST)
## One for each pilot in the zone who has called.
var _throttles: Dictionary[String, Throttle] = {}


func _init(flight: Flight) -> void:
	_flight = flight
	NetZone.event_received.connect(_on_event_received)
	NetZone.peer_left.connect(_on_peer_left)


func _process(_delta: float) -> void:
	for id: String in markers.keys():
		if NetZone.zone_time() > markers[id].ends_at:
			_unmark(id)


func say(number: int) -> void:
	_send("say", number)


func mark_thermal() -> void:
	var glider := _flight.player.glider
	if glider.phase != "FLY" or _lift_at(glider.position) < WEAKEST_LIFT:
		refused.emit(tr("Mark a thermal while you fly in rising air."))
	else:
		_send("thermal", glider.position)


func _send(event: String, data: Variant) -> void:
	if not _own_throttle.allows(NetZone.zone_time()):
		refused.emit(tr("Too many messages. Wait a moment."))
	elif NetZone.send_event(event, data):
		_show(event, data, NetZone.my_id)


func _on_event_received(event: String, data: Variant, id: String) -> void:
	if id not in NetZone.peers or not _is_valid(event, data):
		return
	if id not in _throttles:
		# The network can bunch calls that left well apart, so a receiver allows a longer burst.
		_throttles[id] = Throttle.new(PERIOD_S, BURST + 1)
	if _throttles[id].allows(NetZone.zone_time()):
		_show(event, data, id)


## Another game may send any value under any name.
func _is_valid(event: String, data: Variant) -> bool:
	if event == "say":
		return data is int and data >= 0 and data < PHRASES.size()
	if event == "thermal" and data is Vector3:
		var point: Vector3 = data
		return point.is_finite() and point.length() < Terrain.HALF_SIZE and point.y >= 0.0
	return false


func _show(event: String, data: Variant, id: String) -> void:
	if event == "say":
		said.emit(id, PHRASES[data])
		return
	_unmark(id)
	var marker := Marker.new()
	marker.position = data
	# Every game computes the same air, so the strength need not be sent, or believed.
	marker.lift = _lift_at(marker.position)
	marker.ends_at = NetZone.zone_time() + MARKER_S
	markers[id] = marker
	marked.emit(id)


func _lift_at(point: Vector3) -> float:
	return _flight.air.flow(point, NetZone.zone_time()).y


func _unmark(id: String) -> void:
	if markers.erase(id):
		unmarked.emit(id)


func _on_peer_left(id: String) -> void:
	_unmark(id)
	_throttles.erase(id)
