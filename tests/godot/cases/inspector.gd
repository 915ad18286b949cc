extends "res://support/zone_case.gd"
## Settings in scenes, constants, and colours.

const SETTINGS = {
	"NetClientNode":
	(
		"ping_interval_s reconnect_delays_s connect_timeout_s first_connect_budget_s smoothing"
		+ " extra_ca_file prefer_json use_udp direct_paths"
	),
	"NetZoneNode":
	(
		"client_node needs_code invited_only remember_seat resume_grace_s host_migration"
		+ " port_mapping multiplayer_migration multiplayer_timeout_s multiplayer_direct_calls"
		+ " auto_queue queue_follows_roster transport_address world_hash host_port bind_address"
		+ " lan_port broadcast_address"
	),
	"NetPilotsNode":
	"zone_node origin interpolated_extras extra_budget list_own_bots bot_timeout_s",
	"NetMatchNode": "zone_node hold_loading check_mode computer_count",
	"LanDiscoveryNode": "port broadcast_address game_version",
	"LocalServer": "game_version",
}


func test_the_inspector_shows_each_setting_and_nothing_else():
	for native in SETTINGS:
		var is_shown = func(property): return property.usage & PROPERTY_USAGE_EDITOR
		var shown = ClassDB.class_get_property_list(native, true).filter(is_shown)
		expect_eq(" ".join(shown.map(func(it): return it.name)), SETTINGS[native])


func test_a_scene_keeps_its_settings_and_the_nodes_that_it_points_at():
	var root = Node.new()
	var nodes = [Pilot.Pilots.new(), Pilot.Zone.new(), NetClientNode.new()]
	for node in nodes:
		root.add_child(node, true)
		node.owner = root
	nodes[0].zone_node = nodes[1]
	nodes[1].client_node = nodes[2]
	nodes[1].resume_grace_s = 7.0
	nodes[2].reconnect_delays_s = [0.5]
	var scene = PackedScene.new()
	expect_eq([scene.pack(root), ResourceSaver.save(scene, "user://net.tscn")], [OK, OK])
	root.free()

	nodes = adopt(load("user://net.tscn").instantiate()).get_children()
	expect_eq([nodes[0].zone_node, nodes[1].client_node], [nodes[1], nodes[2]])
	expect_eq([nodes[1].resume_grace_s, nodes[2].reconnect_delays_s], [7.0, [0.5]])
	var address = any_server()
	var host = await creator(address)
	nodes[1].join(host.zone.code, "Scene", address)
	await nodes[0].pilot_appeared
	expect(nodes[2].is_online and not NetClient.is_online, "the scene's own client is used")
	nodes[2].free()
	expect_eq(nodes[1].client_node, null)


func test_a_match_node_plays_in_the_zone_that_it_points_at():
	var pilot = await creator(any_server())
	var node = NetMatchNode.new()
	node.zone_node = pilot.zone
	expect(adopt(node).open("vault"), "open")
	await wait_until(func(): return node.phase == NetMatch.PHASE_LOBBY, "the lobby")
	expect_eq(node.zone_node, pilot.zone)


func test_each_phase_has_a_constant_and_colors_takes_a_color():
	var pilots = await party(2, any_server())
	var sender = pilots[0].pilots
	pilots[0].plays = false
	for phase in ["STAND", "WALK", "RUN", "FLY", "LANDED", "CRASHED", "TOW"]:
		expect_eq(sender.get("PHASE_" + phase), phase)
	var with = func(colors):
		return sender.set_local_state(Vector3.ZERO, LEVEL, Vector3.ZERO, "FLY", "wing", colors)
	expect(with.call(Color.from_hsv(0.5, 0.75, 0.5, 0.1)), "a Color")
	await wait_for_sample(pilots[1], "1", "colors", {"hueDeg": 180.0, "sat": 0.75, "value": 0.5})
	expect(with.call(Color(9, -1, 0)), "a Color out of range")
	await wait_for_sample(pilots[1], "1", "colors", {"hueDeg": 0.0, "sat": 1.0, "value": 1.0})
	expect_error("colors must be finite")
	expect(not with.call(Color(NAN, 0, 0)), "a Color that is no number")
	expect_error('colors has the unknown key "hue"')
	expect(with.call({"hue": 10.0}), "an unknown key still travels")
