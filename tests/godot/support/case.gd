extends "res://support/checks.gd"
## The base of every case file: makes the nodes under test and their counterparts. They are the
## case's children, so they end with it.

const Client = preload("res://support/traced_client.gd")
const Discovery = preload("res://addons/deltaplan_net/lan_discovery.gd")
const PlainSocket = preload("res://support/plain_socket.gd")
const ScriptedServer = preload("res://support/scripted_server.gd")
const MemoryPeer = preload("res://support/memory_peer.gd")

const VERSION = "3.2.1"
## Nothing listens here.
const REFUSING = "127.0.0.1:9"
const GIVING_UP = ["error(CONNECT_FAILED)", "disconnected(false)"]


func adopt(node):
	add_child(node)
	return node


func new_client():
	return adopt(Client.new())


func new_server(port = 0, bind = "127.0.0.1"):
	var server = adopt(LocalServer.new())
	expect_eq(server.start(port, bind), OK, "start")
	return server


func address_of(server):
	return "127.0.0.1:%d" % server.port


## The address of the server named by the option `server`, or else of a new LocalServer.
func any_server():
	return options.server if options.has("server") else address_of(new_server())


func online_client(address, pilot = "Pilot"):
	var client = new_client()
	expect(client.connect_to_server(address, pilot), "%s is refused" % address)
	await wait_until(func(): return client.is_online, "a connection to " + address)
	return client


## A connection like that of the game's old scripts, which has been welcomed.
func old_client(address, pilot = "Old"):
	var socket = await open_socket(address)
	socket.say("hello", {"gameVersion": VERSION, "name": pilot})
	socket.my_id = (await take(socket, "welcome")).data.get("yourId", "")
	return socket


func open_socket(address, path = "/v1/ws"):
	var socket = adopt(PlainSocket.new())
	socket.peer.connect_to_url("ws://" + address + path)
	await wait_until(func(): return not socket.is_connecting(), "a WebSocket to " + address)
	return socket


## Returns the new zone's code.
func create_zone(pilot, zone = {}):
	pilot.say("createZone", {"zone": zone})
	return (await take(pilot, "zoneJoined")).data.get("code", "")


## Returns the body of `zoneJoined`.
func join_zone(pilot, code):
	pilot.say("joinZone", {"code": code})
	return (await take(pilot, "zoneJoined")).data


## `count` clients in one new zone, the leader first.
func zone_of(count, address):
	var pilots = [await online_client(address, "Pilot 1")]
	var code = await create_zone(pilots[0])
	while pilots.size() < count:
		pilots.append(await online_client(address, "Pilot %d" % (pilots.size() + 1)))
		await join_zone(pilots[-1], code)
	return pilots


## `[client, socket]`: an online client, and the server's end of its connection, played by the case.
func client_and_wire():
	var server = adopt(ScriptedServer.new())
	var client = await online_client(address_of(server))
	return [client, server.sockets[0]]


func wait_for_signal(client, entry):
	await wait_until(func(): return entry in client.trace, entry)


## `[status code, body]`
func http_get(url):
	var request = adopt(HTTPRequest.new())
	request.request(url)
	var reply = await request.request_completed
	return [reply[1], reply[3].get_string_from_utf8()]
