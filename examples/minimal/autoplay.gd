extends Node
## Plays the example through its own buttons, as `host` or `guest`, on loopback alone.

const Game := preload("res://main.gd")
const PATIENCE_S := 40.0
## Not the default, so that a real zone on this machine's LAN is never joined.
const LAN_PORT := 18081
const WATCHED_DISTANCE := 5.0

@onready var game: Game = $Main


func _enter_tree() -> void:
	NetZone.bind_address = "127.0.0.1"
	NetZone.broadcast_address = "127.0.0.1"
	NetZone.lan_port = LAN_PORT
	LanDiscovery.port = LAN_PORT


func _ready() -> void:
	get_tree().create_timer(PATIENCE_S).timeout.connect(_fail.bind("timed out"))
	NetZone.zone_error.connect(func(_code: String, text: String) -> void: _fail(text))
	if "host" in OS.get_cmdline_user_args():
		await _host()
	else:
		await _visit()
	game.leave.pressed.emit()
	print("left the zone")
	get_tree().quit()


func _host() -> void:
	# A datagram to 127.0.0.1 reaches one listener, and that must be the guest.
	LanDiscovery.stop_listening()
	game.pilot_name.text = "Ann"
	var create: Button = game.get_node("%Create")
	create.pressed.emit()
	await NetZone.zone_entered
	print("created zone %s on port %d" % [NetZone.code, NetZone.get_server().port])
	await _watch_the_other_marker(WATCHED_DISTANCE)
	while NetZone.peers.size() > 1:
		await NetZone.peer_left
	print("saw the guest leave")


func _visit() -> void:
	game.pilot_name.text = "Bob"
	while game.nearby.item_count == 0:
		await LanDiscovery.zones_changed
	print('discovered "%s"' % game.nearby.get_item_text(0))
	game.nearby.item_activated.emit(0)
	await NetZone.zone_entered
	print("joined zone %s" % NetZone.code)
	# The guest stays longer, so that the host has seen enough by the time it leaves.
	await _watch_the_other_marker(3.0 * WATCHED_DISTANCE)


func _watch_the_other_marker(distance: float) -> void:
	while game.markers.is_empty():
		await NetPilots.pilot_appeared
	var id: String = game.markers.keys()[0]
	var marker := game.markers[id]
	var pilot: String = NetPilots.sample(id).name
	print("receives the states of %s" % pilot)
	await get_tree().create_timer(0.2).timeout
	var start := marker.position
	while marker.position.distance_to(start) < distance:
		await get_tree().process_frame
	print("saw %s fly from %.1v to %.1v" % [pilot, start, marker.position])


func _fail(reason: String) -> void:
	push_error(reason)
	get_tree().quit(1)
