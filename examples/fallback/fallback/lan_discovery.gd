extends Node
## The game's own LanDiscovery, with as much as this game calls. It lists the zone last heard of.

signal zones_changed

const PORT := 8081

var broadcast_address := "255.255.255.255"
var zones: Array = []

var _listener := PacketPeerUDP.new()


func start_announcing(provider: Callable) -> void:
	var timer := Timer.new()
	timer.timeout.connect(_announce.bind(provider))
	add_child(timer)
	timer.start(1.0)


func start_listening() -> bool:
	return _listener.bind(PORT, "0.0.0.0") == OK


func stop_listening() -> void:
	_listener.close()


func _process(_delta: float) -> void:
	while _listener.is_bound() and _listener.get_available_packet_count() > 0:
		var zone: Variant = JSON.parse_string(_listener.get_packet().get_string_from_utf8())
		if zone is Dictionary and zone.get("code") is String and zone.get("port") is float:
			zones = [{"code": zone.code, "address": _listener.get_packet_ip(), "port": zone.port}]
			zones_changed.emit()


func _announce(provider: Callable) -> void:
	var sender := PacketPeerUDP.new()
	sender.set_broadcast_enabled(true)
	sender.set_dest_address(broadcast_address, PORT)
	for zone: Dictionary in provider.call():
		sender.put_packet(JSON.stringify(zone).to_utf8_buffer())
