class_name NetMultiplayerPeer
extends NetPeerExtension
## Takes the place of [ENetMultiplayerPeer]. It opens or joins a zone, which ends with the peer.

@warning_ignore_start("inferred_declaration")

const _MAX_CLIENTS: int = 15

## The last peer that has used the autoload.
static var _last: WeakRef = weakref(null)

## The address of a relay. With none, [method create_server] hosts the zone in this game, and a code
## is looked for on the LAN.
var relay: String = ""
## The player's name in the zone and in the LAN list.
var player_name: String = "Player"
## The node to use instead of the autoload [code]NetZone[/code].
var zone: NetZoneNode

var _bind_ip: String = ""
var _own_zone: NetZoneNode


func _notification(what: int) -> void:
	if what == NOTIFICATION_PREDELETE and is_instance_valid(_own_zone):
		_own_zone.queue_free()


## Makes this game peer 1. The zone's code comes with [code]NetZone.zone_entered[/code]. Without a
## [member relay], friends can also join by this machine's address and [param port].
func create_server(
	port: int = 0,
	max_clients: int = _MAX_CLIENTS,
	_max_channels: int = 0,
	_in_bandwidth: int = 0,
	_out_bandwidth: int = 0
) -> Error:
	var fault := _check(port, false)
	if fault == OK and max_clients < 1:
		push_error("NetMultiplayerPeer: max_clients must be at least 1, and is %d." % max_clients)
		fault = ERR_INVALID_PARAMETER
	if fault != OK:
		return fault
	var hosts := relay.strip_edges().is_empty()
	var needed_code := zone.needs_code
	var bind_address := zone.bind_address
	zone.needs_code = needed_code and not hosts
	zone.bind_address = _bind_ip if _bind_ip else bind_address
	var is_created := zone.create({}, player_name, relay)
	zone.needs_code = needed_code
	zone.bind_address = bind_address
	if is_created and hosts and port != 0 and zone.get_server().port != port:
		# The zone has taken another port, where nobody would look for it.
		zone.leave_zone()
		return ERR_CANT_CREATE
	return _adopt(max_clients) if is_created else ERR_CANT_CREATE


## Joins the game at [param address], which may also be a zone's code or an invitation.
func create_client(
	address: String,
	port: int = 0,
	_channel_count: int = 0,
	_in_bandwidth: int = 0,
	_out_bandwidth: int = 0,
	_local_port: int = 0
) -> Error:
	var fault := _check(port, address.strip_edges() in ["127.0.0.1", "localhost", "::1"])
	if fault != OK:
		return fault
	var is_asked: bool = zone.call(&"_join_typed", address, port, player_name, relay)
	return _adopt(0) if is_asked else ERR_CANT_CREATE


## The address that [method create_server] listens on. The default, [code]*[/code], is all of them.
func set_bind_ip(ip: String) -> void:
	_bind_ip = ip


func _check(port: int, dials_this_machine: bool) -> Error:
	if get_connection_status() != CONNECTION_DISCONNECTED:
		push_error("NetMultiplayerPeer: the peer is in use already.")
		return ERR_ALREADY_IN_USE
	if port < 0 or port > 65535:
		push_error("NetMultiplayerPeer: %d is not a port." % port)
		return ERR_INVALID_PARAMETER
	if not is_instance_valid(zone):
		zone = _autoload()
	if not zone:
		push_error("NetMultiplayerPeer needs the autoload NetZone. Enable the addon's plugin.")
		return ERR_UNCONFIGURED
	if not zone.has_method(&"_adopt_peer"):
		return ERR_UNAVAILABLE
	if zone == _autoload():
		if _is_autoload_busy(port if dials_this_machine else -1):
			_make_own_zone()
		else:
			_last = weakref(self)
	if port != 0:
		# A successor listens on the same port.
		zone.host_port = port
	return OK


func _autoload() -> NetZoneNode:
	return (Engine.get_main_loop() as SceneTree).root.get_node_or_null(^"NetZone") as NetZoneNode


## A new peer takes the last one's place, unless one process plays several games.
func _is_autoload_busy(dialed_port: int) -> bool:
	var last: MultiplayerPeer = _last.get_ref()
	if not last or last.get_connection_status() == CONNECTION_DISCONNECTED:
		return false
	var usual := (Engine.get_main_loop() as SceneTree).get_multiplayer()
	for connection: Dictionary in last.peer_connected.get_connections():
		var handler: Callable = connection["callable"]
		if handler.get_object() is MultiplayerAPI and handler.get_object() != usual:
			return true
	return zone.is_hosting() and zone.get_server().port == dialed_port


func _make_own_zone() -> void:
	_own_zone = NetZoneNode.new()
	_own_zone.client_node = NetClientNode.new()
	_own_zone.add_child(_own_zone.client_node)
	var client := (
		zone.client_node if zone.client_node else zone.get_node_or_null(^"/root/NetClient")
		as NetClientNode
	)
	if client:
		_own_zone.client_node.use_udp = client.use_udp
		_own_zone.client_node.direct_paths = client.direct_paths
	_own_zone.multiplayer_migration = zone.multiplayer_migration
	_own_zone.multiplayer_timeout_s = zone.multiplayer_timeout_s
	_own_zone.multiplayer_direct_calls = zone.multiplayer_direct_calls
	_own_zone.bind_address = zone.bind_address
	_own_zone.port_mapping = zone.port_mapping
	_own_zone.invited_only = zone.invited_only
	_own_zone.password = zone.password
	zone.add_child(_own_zone)
	zone = _own_zone


func _adopt(max_clients: int) -> Error:
	if zone.call(&"_adopt_peer", self, max_clients):
		return OK
	zone.leave_zone()
	return ERR_UNAVAILABLE
