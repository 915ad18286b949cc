extends Node
## What the game's Steam lobby needs so that a zone outlives its host. Every game accepts
## connections, and all stay in one lobby, whose data follows the host. So any invitation works.

## The key in the lobby's data that has the host's Steam id.
const HOST_KEY := "dp_host"
const ID_PROPERTY := "steam_id"

var _lobby: Object
var _zone: NetZoneNode
## The pilot who has taken the zone over, if any has.
var _host_id := ""


## `lobby` is the game's, with its `api`, `my_id`, `lobby_id` and `transport`.
func _init(lobby: Object, zone: NetZoneNode) -> void:
	_lobby = lobby
	_zone = zone
	zone.transport_address = "steam:%d" % lobby.my_id
	lobby.transport.peer_accepted.connect(zone.attach_peer.bind("steam"))
	zone.zone_entered.connect(_on_zone_entered.unbind(1))
	zone.zone_left.connect(_on_zone_left)
	zone.host_changed.connect(_on_host_changed)
	zone.peer_property_changed.connect(_publish_host.unbind(3))
	# Steam gives the lobby to another member when its owner has gone.
	lobby.api.lobby_chat_update.connect(_publish_host.unbind(4))
	lobby.api.lobby_data_update.connect(_publish_host.unbind(3))


## Guests that refused each other's probes would all take the zone over at once.
func _on_zone_entered() -> void:
	_lobby.transport.accepting = true
	_zone.set_my_property(ID_PROPERTY, str(_lobby.my_id))


func _on_zone_left() -> void:
	_lobby.transport.accepting = false
	_host_id = ""


func _on_host_changed(host_id: String, _is_me: bool) -> void:
	_host_id = host_id
	_publish_host()


## Only a lobby's owner may write its data, and that need not be the host.
func _publish_host() -> void:
	var steam: Object = _lobby.api
	var id: int = _lobby.lobby_id
	var host := str(_zone.peer_properties(_host_id).get(ID_PROPERTY, ""))
	if host and id != 0 and steam.getLobbyOwner(id) == _lobby.my_id:
		if steam.getLobbyData(id, HOST_KEY) != host:
			steam.setLobbyData(id, HOST_KEY, host)
