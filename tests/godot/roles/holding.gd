extends "res://support/zone_case.gd"
## Each role puts objects of the addon's where they outlast the scene tree. The runner then quits.

const Match = preload("res://addons/deltaplan_net/net_match.gd")

static var kept = []


## Rules that hand themselves out, and with them a Callable of the library's. Only that is kept,
## because Godot crashes over any script's instance in a singleton's metadata.
class Rules:
	extends NetMatchRules
	static var last = null

	func _info():
		return {"name": "held", "min_players": 1}

	func _setup():
		last = self


## A peer that has been through a handover, one that never had a zone, and what matches make.
func ref_counted_things():
	var pilots = await party(2, address_of(new_server()))
	pilots[1].zone.multiplayer_migration = true
	var apis = [SceneMultiplayer.new(), SceneMultiplayer.new()]
	for index in 2:
		get_tree().set_multiplayer(apis[index], pilots[index].get_path())
		apis[index].multiplayer_peer = pilots[index].zone.get_multiplayer_peer()
	await apis[1].connected_to_server
	pilots[0].zone.leave_zone()
	await pilots[1].zone.multiplayer_server_changed

	NetMatch.add_rules(Rules)
	var replay = NetMatch.open_replay(NetMatch.simulate("held", 1, [3]).replay)
	expect(replay.ok, replay.text)
	var peer = NetZone.get_multiplayer_peer()
	return [
		apis[1], peer, replay, replay.sample, Rules.last._net_services, NetZone.wait_for_entry()
	]


func in_the_engines_metadata():
	Engine.set_meta("kept", await ref_counted_things())


func in_a_static_variable():
	kept = await ref_counted_things()


func in_a_project_setting():
	ProjectSettings.set_setting("kept/things", await ref_counted_things())


## Godot frees some of them after it has let go of the extension.
func in_every_singleton():
	var things = await ref_counted_things()
	for singleton in Engine.get_singleton_list():
		Engine.get_singleton(singleton).set_meta("kept", things)


## Godot reports these as leaks, as it does its own classes.
func never_freed():
	var pilot = await creator()
	var matches = Match.new()
	matches.add_rules(Rules)
	pilot.add_child(matches)
	expect(matches.play_offline("held"), "an offline match")
	var discovery = Discovery.new()
	discovery.start_listening()
	var cycle = RefCounted.new()
	cycle.set_meta("kept", [cycle, await ref_counted_things()])
	remove_child(pilot)
	kept = [pilot, discovery]
	Engine.set_meta("kept", [LocalServer.new(), pilot])
	print("holding")
