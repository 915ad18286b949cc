extends Node
## Joins a transport to the addon. Every game listens and says how it is reached, guests too, so
## that any of them can take the zone over.

const Client := preload("res://addons/deltaplan_net/net_client.gd")
const TcpPeer := preload("tcp_peer.gd")
const SCHEME := "tcp"

var _zone: NetZoneNode
var _listener := TCPServer.new()


## `ip` is this machine's address as the others know it. With Steam it would be the user's id.
func _init(zone: NetZoneNode, ip: String) -> void:
	_zone = zone
	process_mode = Node.PROCESS_MODE_ALWAYS
	Client.register_transport(SCHEME, _dial)
	if _listener.listen(0, ip) == OK:
		zone.transport_address = "%s:%s:%d" % [SCHEME, ip, _listener.get_local_port()]
	else:
		push_warning("Cannot listen at %s, so this game can only follow." % ip)


func _process(_delta: float) -> void:
	while _listener.is_connection_available():
		_zone.attach_peer(TcpPeer.new(_listener.take_connection()), SCHEME)


static func _dial(address: String) -> TcpPeer:
	var parts := address.split(":")
	var stream := StreamPeerTCP.new()
	if parts.size() != 3 or not parts[1].is_valid_ip_address():
		return null
	return TcpPeer.new(stream) if stream.connect_to_host(parts[1], int(parts[2])) == OK else null
