extends "res://support/zone_case.gd"
## NetZone and NetPilots in one zone with games and relays that know only the old messages.

const OLD_TYPES = [
	"pong", "peerJoined", "peerLeft", "leaderChanged", "pilotState", "zoneState", "zoneCreated"
]

## The clock of an old leader is this far ahead of the engine's.
var old_clock_ahead_s = 1000.0


## Lets `old` lead as the game's scripts do: its clock and queue each second, a bot at 10 Hz.
func lead_the_old_way(old, queue):
	var timer = adopt(Timer.new())
	var ticks = []
	timer.timeout.connect(
		func():
			var time = clock() + old_clock_ahead_s
			var bot = {
				"pilotId": "bot-1", "isBot": true, "t": time, "pos": {"y": 70}, "rot": {"w": 1}
			}
			if ticks.size() % 10 == 0:
				old.say("zoneState", {"clock": time, "queue": queue})
				bot.merge({"wing": "trainer", "name": "Old bot", "phase": "PILOT_PHASE_FLY"})
			old.say("pilotState", bot)
			ticks.append(time)
	)
	timer.start(0.1)
	return timer


func test_states_keep_to_the_packet_rules():
	var host = await creator()
	host.plays = false
	var old = await old_client(HERE)
	await join_zone(old, host.zone.code)
	var started = clock()
	var colors = {"hueDeg": 213.3333, "sat": 0.7777, "value": 0.9999}
	var pos = Vector3(-12345.678, 2345.678, -12345.678)
	var rot = Quaternion.from_euler(Vector3(-1, -2, -3))
	while clock() < started + 5.0:
		var phase = "FLY" if clock() < started + 2.35 else "TOW"
		host.pilots.set_local_state(pos, rot, -Vector3.ONE * 12.345, phase, "sport", colors)
		await get_tree().process_frame

	var packets = letters_of(old, "pilotState").filter(func(letter): return letter.data.pos.size())
	var full = packets.filter(func(letter): return letter.data.has("wing"))
	print("in 5 s: %d packets, %d of them full" % [packets.size(), full.size()])
	expect(packets.size() in range(30, 54) and full.size() in range(4, 9), "the rates")
	var bytes = 0
	for packet in packets:
		bytes += packet.text.length() - '"fromId":"1",'.length()
		expect_eq(packet.data.pos, {"x": -12345.68, "y": 2345.68, "z": -12345.68})
		expect(
			RegEx.create_from_string("\\.\\d{4}").search(JSON.stringify(packet.data.rot)) == null,
			"rot"
		)
		expect_eq([packet.data.has("name"), packet.data.has("colors")].count(packet in full), 2)
	expect(bytes <= 5 * 2048, "%d bytes in 5 s" % bytes)
	var phases = packets.map(func(letter): return letter.data.get("phase", ""))
	var change = phases.find("PILOT_PHASE_TOW")
	expect_eq(phases.slice(change, change + 4).count("PILOT_PHASE_TOW"), 4, str(phases))
	expect(
		packets[change] in full and "" in phases, "a change is sent in full, and the rest is short"
	)


func test_an_old_guest_is_queued_and_shown_and_hears_only_what_it_knows():
	var host = await creator("", {"botsCount": 1})
	for old in [await old_client(HERE), await online_client(HERE)]:
		var id = old.my_id
		await join_zone(old, host.zone.code)
		await take(old, "welcome" if old is Client else "zoneState")
		var state = {"t": host.zone.zone_time(), "pos": {"x": 5}, "rot": {"w": 1}}
		old.say("pilotState", state.merged({"wing": "w", "name": "Old", "phase": 1}))
		await wait_for_sample(host, id, "pos", Vector3(5, 0, 0))
		var is_queued = func(letter): return letter.data.get("queue") == ["1", id, "bot-1"]
		await wait_until(func(): return old.letters.any(is_queued), "the queue on the wire")

		old.say("pilotState", state.merged({"t": host.zone.zone_time(), "phase": 4}, true))
		expect_eq((await wait_for_sample(host, id, "phase", "FLY")).wing, "w")
		await wait_for_queue([host], ["1", "bot-1"])
		expect_eq(old.letters.filter(func(letter): return letter.type not in OLD_TYPES), [])
		old.free()
		await wait_for_event(host, "peer_left(%s)" % id)
	expect_eq(host.traced(["peer_away"]), [])


func test_an_old_leaders_clock_queue_and_bots_are_followed_and_inherited():
	var address = address_of(new_server())
	var old = await old_client(address)
	var code = await create_zone(old)
	var timer = lead_the_old_way(old, ["2", "1"])
	var ours = await joiner(code, address)
	await wait_for_queue([ours], ["2", "1"])
	await wait_for_sample(ours, "bot-1", "name", "Old bot")
	await wait_s(3.0)
	expect_near(ours.zone.zone_time(), clock() + old_clock_ahead_s, 0.2, "the clock")

	timer.stop()
	old.say("leaveZone")
	await wait_for_event(ours, "leader_changed(2, true)")
	await wait_for_queue([ours], ["2"])
	expect_near(ours.bots["bot-1"].pos, Vector3(0, 70, 0), 10.0, "the inherited bot")
	expect_near(ours.zone.zone_time(), clock() + old_clock_ahead_s, 0.2, "the clock")


func test_on_an_old_relay_a_dropped_pilot_joins_again_by_itself():
	var tap = new_tap(address_of(new_server()))
	tap.is_old = true
	var leader = await creator(tap.server_address)
	var guest = await joiner(leader.zone.code, address_of(tap))
	await wait_for_queue([guest], ["1", "2"])
	tap.cut()
	await wait_for_event(leader, "peer_joined(3)")
	await wait_for_queue([leader, guest], ["1", "3"])
	expect_eq(leader.traced(["peer_left", "peer_away"]), ["peer_left(2)"])
	expect_eq([guest.zone.my_id, Array(guest.zone.peer_ids())], ["3", ["1", "3"]])
	expect_eq([guest.traced(["zone_left", "zone_error"]), guest.zone.is_reconnecting], [[], false])
	expect_near(clock_offset(guest), clock_offset(leader), 0.2, "the clock")


func test_an_old_guest_sees_a_kept_seat_as_a_quiet_pilot():
	var tap = new_tap(address_of(new_server()))
	var ours = new_pilot()
	ours.zone.host_migration = false
	await creator(address_of(tap), {}, ours)
	var old = await old_client(tap.server_address)
	await join_zone(old, ours.zone.code)
	await wait_s(0.5)
	tap.cut()
	expect_eq((await take(old, "leaderChanged")).data.leaderId, old.my_id)
	await wait_for_event(ours, "leader_changed(2, false)")
	expect_eq(letters_of(old, "peerLeft") + letters_of(old, "peerJoined"), [])
	expect_eq(old.letters.filter(func(letter): return letter.type not in OLD_TYPES), [])


func test_old_clients_and_transports_are_never_chosen_to_host():
	var host = await creator()
	var bare = await online_client(HERE)
	await join_zone(bare, host.zone.code)
	var peer = MemoryPeer.new()
	host.zone.get_server().attach_peer(peer.other_end(), "lobby")
	var peers = [peer]
	Client.register_transport("steam", func(_address): return peers.pop_back())
	var lobby_guest = await joiner(host.zone.code, "steam:1")
	Client.register_transport("steam", Callable())
	var heir = await joiner(host.zone.code, HERE)
	await wait_s(0.5)
	host.zone.leave_zone()
	await wait_for_event(heir, "host_changed(4, true)")
	await wait_for_signal(bare, "disconnected(true)")
	await wait_for_event(heir, "peer_left(2)")
	await wait_for_event(heir, "peer_away(3)")
	expect_eq(lobby_guest.zone.is_hosting(), false)
	var again = await old_client(address_of(heir.zone.get_server()))
	expect_eq((await join_zone(again, heir.zone.code)).leaderId, "4")
