extends "res://support/zone_case.gd"
## What a successor's game does with its server, and what a script hears in a zone.


## A guest of the host at `HERE`, who has entered on a connection of their own making.
func guest_by_join_zone(code):
	var pilot = new_pilot()
	pilot.client.connect_to_server(HERE, "Heir")
	await pilot.client.connected
	pilot.zone.join_zone(code)
	await wait_until(func(): return pilot.zone.has_clock, "the zone's clock")
	return pilot


func test_a_successor_listens_on_the_host_port_until_it_leaves():
	var host = await creator()
	var code = host.zone.code
	var heir = await guest_by_join_zone(code)
	await wait_s(0.3)
	host.zone.leave_zone()
	await wait_until(heir.zone.is_hosting, "the takeover")
	var newcomer = await joiner(code, HERE)
	newcomer.zone.host_port = 0
	var standby_port = heir.zone.get_server().port
	await wait_s(0.3)

	heir.zone.leave_zone()
	expect_eq(heir.zone.get_server(), null)
	expect_eq(TCPServer.new().listen(standby_port), OK, "the successor's port is free")
	await wait_until(newcomer.zone.is_hosting, "the next takeover")
	expect_eq([newcomer.zone.code, newcomer.zone.peers.size()], [code, 1])


func test_a_successor_whose_host_port_is_taken_hosts_all_the_same():
	var host = await creator()
	var holder = TCPServer.new()
	holder.listen(9000)
	var heir = new_pilot()
	heir.zone.host_port = 9000
	await joiner(host.zone.code, HERE, "Heir", heir)
	await wait_s(0.3)
	host.zone.leave_zone()
	await wait_until(heir.zone.is_hosting, "the takeover")
	await joiner(heir.zone.code, "127.0.0.1:%d" % heir.zone.get_server().port)


func test_a_listener_hears_what_came_after_it_connected_in_a_long_frame():
	var sender = await creator()
	sender.plays = false
	NetZone.join(sender.zone.code, "Late", HERE)
	await wait_until(func(): return NetZone.has_clock, "the zone")
	var wings = []
	var hear = func(_kind, data, _from): wings.append(data.get("wing"))
	NetClient.message.connect(hear)
	sender.client.send("pilotState", {"wing": "late"})
	OS.delay_msec(500)
	await wait_until(func(): return "late" in wings, "the state")
	NetClient.message.disconnect(hear)
	NetZone.leave_zone()


func test_a_stray_states_error_does_not_end_the_next_join():
	var address = address_of(new_server())
	var host = await creator(address)
	var guest = await creator(address)
	guest.zone.create_zone({})
	await wait_until(func(): return guest.zone.in_zone, "another zone")
	guest.client.send("joinZone", {"code": "0000"})
	guest.client.send("leaveZone")
	guest.client.send("pilotState")
	guest.zone.join_zone(host.zone.code)
	await wait_until(func(): return guest.zone.code == host.zone.code, "the host's zone")
	expect_eq(guest.traced(["zone_error"]), [])
