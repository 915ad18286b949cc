extends "res://support/zone_case.gd"
## The game's calls of its NetZone and NetPilots, on the example's adapters.

const Zone = preload("res://net_zone.gd")
const Pilots = preload("res://net_pilots.gd")


class FlightSettings:
	func to_zone(world_seed, bots):
		return {"locationId": "alps", "seed": world_seed, "botsCount": bots}

	func world_key(world_seed, _bots):
		return "alps/%d" % world_seed


func new_game():
	var game = {"client": new_client(), "zone": Zone.new(), "pilots": Pilots.new(), "trace": []}
	var trace = game.trace
	game.zone.setup(game.client)
	game.pilots.setup(game.zone)
	adopt(game.zone)
	adopt(game.pilots)
	game.pilots.pilot_appeared.connect(func(_id, _is_bot): trace.append("appeared"))
	game.pilots.pilot_lost.connect(func(_id): trace.append("lost"))
	game.zone.world_mismatch.connect(func(_theirs, _ours): trace.append("mismatch"))
	return game


func new_host(world_seed = 7, game = new_game()):
	game.zone.host_local(FlightSettings.new(), world_seed, 2, "Ann", 8123)
	expect_eq([game.zone.is_hosting(), game.zone.local_server.port], [true, 8123])
	await game.zone.zone_entered
	return game


func test_a_zone_carries_the_settings_the_key_and_its_hash():
	var host = await new_host()
	var guest = await joiner(host.zone.code, "127.0.0.1:8123", "Bob", new_game())
	var zone = guest.zone
	expect_eq([zone.zone_settings.location_id, zone.world_seed, zone.bots_count], ["alps", 7, 2])
	expect_eq(
		[zone.zone.worldKey, zone.zone.worldHash], ["alps/7", "alps/7".sha256_text().left(16)]
	)
	expect_eq([zone.check_world("alps/7"), guest.trace], [true, []])
	expect_eq([zone.check_world("alps/8"), guest.trace], [false, ["mismatch"]])

	zone.leave_zone()
	expect_eq(zone.zone_settings, null)
	await joiner(host.zone.code, "127.0.0.1:8123", "Bob", guest)
	expect_eq(guest.trace, ["mismatch"], "the last zone's world is forgotten")


func test_a_state_takes_the_control_mode_and_the_pilots_place():
	var host = await new_host()
	var guest = await joiner(host.zone.code, "127.0.0.1:8123", "Bob", new_game())
	var id = host.zone.my_id
	var rel = Vector3(0.25, -1.0, 0.0)
	host.pilots.set_local_state(Vector3.UP, LEVEL, Vector3.ZERO, "FLY", "w", null, "PENDULUM", rel)
	var state = await wait_for_sample(guest, id, "pilot_rel", rel)
	expect_eq(state.control_mode, "CONTROL_MODE_PENDULUM")
	host.pilots.set_local_state(Vector3.UP, LEVEL, Vector3.ZERO, "FLY", "w")
	await wait_for_sample(guest, id, "control_mode", "CONTROL_MODE_UNSPECIFIED")
	await wait_for_sample(guest, id, "pilot_rel", null)


func test_a_pilot_is_dropped_with_their_connection_and_appears_again_with_it():
	var host = await new_host()
	var tap = new_tap("127.0.0.1:8123")
	var guest = new_game()
	guest.zone.host_migration = false
	await joiner(host.zone.code, address_of(tap), "Bob", guest)
	var id = guest.zone.my_id
	guest.pilots.set_local_state(Vector3.UP, LEVEL, Vector3.ZERO, "FLY", "w")
	await wait_until(func(): return host.pilots.has_pilot(id), "the guest's wing")
	tap.accepts = false
	tap.cut()
	await host.zone.peer_away
	for frame in 2:
		await get_tree().process_frame
	expect_eq([host.trace, host.pilots.sample(id)], [["appeared", "lost"], {}])
	expect(host.pilots.get_pilot_ids().is_empty(), "nobody is listed")
	tap.accepts = true
	await wait_until(func(): return host.pilots.has_pilot(id), "the wing's return")
	guest.zone.leave_zone()
	await wait_until(func(): return host.trace.size() == 4, "the leave")
	expect_eq(host.trace, ["appeared", "lost", "appeared", "lost"])
