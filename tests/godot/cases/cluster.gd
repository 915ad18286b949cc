extends "res://support/zone_case.gd"
## Servers that share a database. Options: their `addresses`, with commas between, and the `front`
## one, which leads to each in turn.
# suite: own-test

@onready var addresses = options.addresses.split(",")


func test_a_code_leads_to_its_zone_from_any_server():
	var host = await creator(addresses[0])
	for address in [addresses[1], addresses[2]]:
		var guest = await joiner(host.zone.code, address)
		expect_eq(guest.zone.leader_id, host.zone.my_id)
	await wait_until(func(): return host.zone.peers.size() == 3, "three pilots")

	var lost = new_pilot()
	lost.zone.join("1" if host.zone.code == "9999" else "9999", "Lost", addresses[1])
	expect_eq((await lost.zone.wait_for_entry()).error, "ZONE_NOT_FOUND")


func test_the_games_own_client_is_led_there_too():
	var host = await online_client(addresses[1])
	var code = await create_zone(host)
	var guest = await online_client(addresses[2])
	var joined = await join_zone(guest, code)
	expect_eq([joined.code, joined.leaderId], [code, host.my_id])
	expect_eq(joined.peers.map(func(peer): return peer.id), [host.my_id, guest.my_id])


func test_a_private_zone_takes_its_invitation_at_any_server():
	var host = new_pilot()
	host.zone.invited_only = true
	await creator(options.front, {}, host)
	for turn in addresses.size():
		expect_eq((await joiner(host.zone.invitation, "")).zone.code, host.zone.code)


func test_each_server_lists_the_public_zones_of_all():
	var hosts = [await creator(addresses[0]), await creator(addresses[1])]
	hosts.map(func(host): host.zone.set_public(true))
	var wanted = hosts.map(func(host): return host.zone.code)
	wanted.sort()
	for address in addresses:
		var listed = []
		for attempt in 40:
			listed = (await hosts[0].zone.list_zones(address)).zones.map(func(it): return it.code)
			listed.sort()
			if listed == wanted:
				break
			await get_tree().create_timer(0.5).timeout
		expect_eq(listed, wanted)
