extends Node
## Joins the members of a Steam lobby to a zone. Every member adds one before entering the zone, and
## frees it on leaving the lobby.

const Client := preload("res://addons/deltaplan_net/net_client.gd")
const SteamPeer := preload("steam_peer.gd")
const SCHEME := "steam"
const CODE_KEY := "hosted_zone"
const REFUSED := 1008
## By `ESteamNetworkingConfigValue`. Accepted connections inherit them from the listen socket.
const OPTIONS: Dictionary[int, int] = {
	9: 4 << 20,  # SendBufferSize, in bytes
	10: 1 << 20,  # SendRateMin, in bytes a second
	11: 1 << 20,  # SendRateMax, which must be the same
	25: 4000,  # TimeoutConnected, in ms
}

var _steam: Object
var _zone: NetZoneNode
var _lobby: int
var _listener: int


## `steam` is GodotSteam's singleton, whose callbacks the game runs in every frame.
func _init(steam: Object, zone: NetZoneNode, lobby: int) -> void:
	_steam = steam
	_zone = zone
	_lobby = lobby
	steam.initRelayNetworkAccess()
	_listener = steam.createListenSocketP2P(0, OPTIONS)
	steam.network_connection_status_changed.connect(_on_status_changed)
	Client.register_transport(SCHEME, _dial)
	zone.transport_address = "%s:%d" % [SCHEME, steam.getSteamID()]
	zone.zone_entered.connect(_publish_code.unbind(1))
	zone.host_changed.connect(_publish_code.unbind(2))
	zone.zone_left.connect(_publish_code)


func _exit_tree() -> void:
	_steam.closeListenSocket(_listener)
	if is_instance_valid(_zone):
		_zone.transport_address = ""


## Enters the zone that a member hosts. Returns false if none does yet.
func join(pilot_name: String) -> bool:
	for member in _members():
		var code: String = _steam.getLobbyMemberData(_lobby, member, CODE_KEY)
		if code:
			return _zone.join(code, pilot_name, "%s:%d" % [SCHEME, member])
	return false


func _dial(address: String) -> SteamPeer:
	var connection: int = _steam.connectP2P(int(address.get_slice(":", 1)), 0, OPTIONS)
	return SteamPeer.new(_steam, connection) if connection != 0 else null


## Any owner of the game can call, and each call must be either accepted or closed.
func _on_status_changed(connection: int, info: Dictionary, old_state: int) -> void:
	if info.listen_socket != _listener or old_state != SteamPeer.SteamState.NONE:
		return
	if info.identity in _members() and _steam.acceptConnection(connection) == SteamPeer.RESULT_OK:
		_zone.attach_peer(SteamPeer.new(_steam, connection), "%s:%d" % [SCHEME, info.identity])
	else:
		_steam.closeConnection(connection, REFUSED, "", false)


## Steam picks a lobby's next owner by itself, so the host can count only on its own member data.
func _publish_code() -> void:
	_steam.setLobbyMemberData(_lobby, CODE_KEY, _zone.code if _zone.is_hosting() else "")


func _members() -> Array[int]:
	var members: Array[int] = []
	for index: int in _steam.getNumLobbyMembers(_lobby):
		members.append(_steam.getLobbyMemberByIndex(_lobby, index))
	return members
