extends "res://support/steam_case.gd"
## The Steam recipe, on a mock that reports each broken rule.

const SteamTransport = preload("res://steam_transport.gd")
const SteamPeer = preload("res://steam_peer.gd")


func new_game(is_member = true):
	var pilot = new_pilot()
	var steam = new_user(is_member)
	var transport = SteamTransport.new(steam, pilot.zone, MockSteam.LOBBY)
	pilot.add_child(transport)
	use_factory(pilot, transport._dial)
	pilot.set_meta("steam", steam)
	pilot.set_meta("transport", transport)
	return pilot


func new_guest():
	var pilot = new_game()
	expect(pilot.get_meta("transport").join("Guest"), "a member hosts")
	await wait_until(func(): return pilot.zone.has_clock, "the zone's clock")
	return pilot


func wait_until_all_is_closed(pilots):
	var is_clean = func(pilot): return pilot.get_meta("steam").connections.is_empty()
	await wait_until(func(): return pilots.all(is_clean), "every connection to be closed")


func test_a_lobby_outlives_its_host_and_no_connection_is_left_open():
	var host = await creator("", {}, new_game())
	var pilots = [await new_guest(), await new_guest(), await new_guest()]
	await wait_until_together([host] + pilots)
	await wait_for_sample(pilots[0], pilots[1].zone.my_id, "wing", "sport")
	await wait_for_snapshots(pilots)

	host.get_meta("steam").die()
	host.free()
	await wait_until_together(pilots)
	expect(pilots[2].get_meta("steam").dialled > 2, "the guests have probed each other")
	pilots.append(await new_guest())
	await wait_until_together(pilots)
	pilots.reverse()
	for pilot in pilots:
		pilot.zone.leave_zone()
	await wait_until_all_is_closed(pilots)


func test_a_stranger_is_refused():
	var host = await creator("", {}, new_game())
	var stranger = new_game(false)
	stranger.client.reconnect_delays_s = []
	stranger.zone.join(host.zone.code, "Stranger", host.zone.transport_address)
	await wait_for_event(stranger, "zone_error(CONNECT_FAILED)")
	expect_eq(host.zone.peers.size(), 1)
	await wait_until_all_is_closed([host, stranger])


func test_the_last_frames_and_the_close_code_arrive():
	var ends = [new_user(), new_user()]
	for steam in ends:
		steam.initRelayNetworkAccess()
	ends[1].createListenSocketP2P(0, SteamTransport.OPTIONS)
	for code in [1000, 1013, 4409]:
		var near = SteamPeer.new(ends[0], ends[0].connectP2P(ends[1].id, 0, SteamTransport.OPTIONS))
		var far = SteamPeer.new(ends[1], ends[1].connections.keys()[0])
		ends[1].acceptConnection(ends[1].connections.keys()[0])
		expect_eq(near.send_text("прощай"), OK)
		near.close(code)
		expect_eq([far.get_state(), far.get_close_code()], [3, code])
		expect_eq([far.pop_text(), far.pop_text(), far.send_text("late")], ["прощай", null, FAILED])
		far.close(1000)
