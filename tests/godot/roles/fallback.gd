extends "res://support/checks.gd"
## A game with no library, and a fallback for NetZone alone.


func play():
	expect_eq([NetLibrary.uses_fallback, NetLibrary.problem], [true, ""])
	var typed: NetZoneNode = load("res://addons/deltaplan_net/net_zone.gd").new()
	for zone in [NetZone, typed, load("res://adapter.gd").new()]:
		expect_eq([zone.IS_OWN, zone.world_seed], [true, 7])
		if not zone.is_inside_tree():
			zone.free()
	NetClient.connect_to_server("127.0.0.1", "Ann")
	expect_in("Multiplayer is unavailable", (await NetClient.error)[1])
	print("played on")
