extends "res://support/zone_case.gd"
## A game whose addon has no library. `nodes.txt` is the record of the public API.

var server: LocalServer = adopt(LocalServer.new())
var peer := NetMultiplayerPeer.new()
var interpolator := NetInterpolator.new()
var lobby: NetLobby = adopt(NetLobby.new())


func play():
	expect_in("Multiplayer is unavailable", NetLibrary.problem)
	for line in FileAccess.get_file_as_string("res://nodes.txt").split("\n", false):
		expect(has_member(line), "the stand-in lacks " + line)
	interpolator.free()
	expect_eq(lobby.find_child("Error", true, false).text, NetLibrary.problem)
	expect_eq([peer.create_server(), peer.create_client(HERE)], [ERR_UNAVAILABLE, ERR_UNAVAILABLE])

	var pilot = new_pilot()
	expect_eq([pilot.client.connect_to_server(HERE, "Ann"), pilot.client.trace], [true, []])
	await pilot.client.disconnected
	expect_eq([pilot.client.trace, pilot.client.error_texts], [GIVING_UP, [NetLibrary.problem]])
	expect_eq([pilot.zone.create({}, "Ann"), pilot.trace], [true, []])
	await pilot.zone.zone_error
	expect_eq(pilot.trace, ["zone_error(CONNECT_FAILED)"])
	expect_eq((await pilot.zone.wait_for_entry()).error, "CONNECT_FAILED")
	expect_eq((await pilot.zone.list_zones(HERE)).zones, [])
	expect_eq([pilot.zone.send_event("hi"), pilot.refusals[0][0]], [false, "NOT_IN_ZONE"])
	expect_eq([server.start(), LanDiscovery.start_listening()], [ERR_UNAVAILABLE, false])
	expect_eq(NetClient.get_stats().size(), 16)
	expect_eq([NetMatch.play_offline("vault"), NetMatch.phase], [false, "none"])
	expect_eq((await NetMatch.command("buy", [1])).reason, "NOT_RUNNING")
	var replay: NetReplay = NetMatch.open_replay(PackedByteArray())
	expect_eq([replay.ok, replay.text], [false, NetLibrary.problem])
	for frame in 30:
		await get_tree().process_frame
		expect_outside(NetZone)
		NetPilots.set_local_state(Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "sport")
		expect_eq(NetPilots.get_pilot_ids(), [])
	print("played on")


func has_member(line):
	var words = line.replace("static func", "func").split(" ")
	var others = {"LocalServer": server, "NetMatchRules": NetMatchRules.new()}
	others.NetReplay = NetMatch.open_replay(PackedByteArray())
	others.merge({"NetMultiplayerPeer": peer, "NetInterpolator": interpolator, "NetLobby": lobby})
	var node = others[words[0]] if words[0] in others else get_node_or_null("/root/" + words[0])
	var member = words[2].get_slice("(", 0).trim_suffix(":")
	match words[1]:
		"func":
			return (
				node.get_method_argument_count(member) == line.count(": ")
				and node.has_method(member)
			)
		"signal":
			return node.has_signal(member)
		"const":
			return line.ends_with("= " + JSON.stringify(node.get(member)))
		"var":
			return member in node
	return true
