extends Node
## A game that had its own networking scripts, and keeps them for platforms with no library. This
## script is the same for both. It draws nothing, and prints what happens.
## Run it headless with the argument `host`, and then a second time without. Delete the addon's
## `bin` folder to try the fallback.

const Client := preload("res://net_client.gd")

var _server: LocalServer
var _code := ""


func _ready() -> void:
	print("runs on ", "its own scripts" if NetLibrary.uses_fallback else "the library")
	NetClient.connected.connect(_on_connected)
	NetClient.message.connect(_on_message)
	NetClient.error.connect(func(code: String, text: String) -> void: print(code, ": ", text))
	LanDiscovery.broadcast_address = "127.0.0.1"
	if "host" in OS.get_cmdline_user_args():
		_host()
	else:
		_find_host()


func _host() -> void:
	_server = LocalServer.new()
	add_child(_server)
	if _server.start(0, "127.0.0.1") == OK:
		LanDiscovery.start_announcing(_server.zones_info)
		NetClient.connect_to_server("127.0.0.1:%d" % _server.port, "Ann")


func _find_host() -> void:
	LanDiscovery.start_listening()
	while LanDiscovery.zones.is_empty():
		await LanDiscovery.zones_changed
	var zone: Dictionary = LanDiscovery.zones[0]
	LanDiscovery.stop_listening()
	_code = zone.code
	var address := "%s:%d" % [zone.address, zone.port]
	print("found the zone at ", Client.make_url(address))
	NetClient.connect_to_server(address, "Bob")


func _on_connected(_reconnect: bool) -> void:
	if _server:
		NetClient.send("createZone")
	else:
		NetClient.send("joinZone", {"code": _code})


func _on_message(type: String, data: Dictionary, _from_id: String) -> void:
	if type in ["zoneJoined", "peerJoined"] and NetClient.state == Client.State.ONLINE:
		NetClient.send("pilotState", {"name": NetClient.pilot_name, "wing": "sport"})
	elif type == "pilotState":
		print("sees ", data.name)
