extends "res://support/steam_case.gd"
## The example's takeover, on a lobby and a transport with the members that the game's have.

const SteamTakeover = preload("res://steam_takeover.gd")

var transports = {}


class Transport:
	signal peer_accepted(peer)
	var accepting = false
	var is_dead = false
	var links = []


class Lobby:
	var api
	var my_id
	var lobby_id = MockSteam.LOBBY
	var transport = Transport.new()


func dial(address, own):
	var peer = MemoryPeer.new()
	var remote = transports[address]
	own.links.append(peer.link)
	remote.links.append(peer.link)
	if remote.accepting and not remote.is_dead:
		remote.peer_accepted.emit.call_deferred(peer.other_end())
	else:
		peer.link.state = MemoryPeer.CLOSED
	return peer


func new_game():
	var pilot = new_pilot()
	var own = Lobby.new()
	own.api = new_user()
	own.my_id = own.api.id
	transports["steam:%d" % own.my_id] = own.transport
	pilot.add_child(SteamTakeover.new(own, pilot.zone))
	pilot.set_meta("lobby", own)
	use_factory(pilot, dial.bind(own.transport))
	return pilot


## An invitation names the lobby, whoever has sent it.
func invited():
	return await joiner(lobby.data.dp_zone, "steam:" + lobby.data.dp_host, "Guest", new_game())


func kill(pilot):
	var own = pilot.get_meta("lobby")
	own.transport.is_dead = true
	for link in own.transport.links:
		link.state = MemoryPeer.CLOSED
	own.api.die()
	pilot.free()


func test_one_guest_takes_over_and_the_lobby_leads_to_it():
	var host = await creator("", {}, new_game())
	lobby.data = {"dp_zone": host.zone.code, "dp_host": str(host.get_meta("lobby").my_id)}
	var pilots = [await invited(), await invited(), await invited()]
	await wait_for_snapshots(pilots)
	# Steam's choice of the next owner is not the zone's choice of the next host.
	lobby.members.insert(1, lobby.members.pop_back())

	kill(host)
	await wait_until_together(pilots)
	expect_eq(hosts_among(pilots), [pilots[0]])
	var heir = str(pilots[0].get_meta("lobby").my_id)
	await wait_until(func(): return lobby.data.dp_host == heir, "the lobby's data")
	pilots.append(await invited())
	await wait_until_together(pilots)
