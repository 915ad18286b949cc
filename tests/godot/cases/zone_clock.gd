extends "res://support/zone_case.gd"
## The zone's clock, and the leader's `zoneState`.

## The simulations hold the clock to its targets. Here the processor is shared.
const TOLERANCE_S = 0.02


func test_the_clock_starts_at_zero_and_guests_share_it():
	var address = address_of(new_server())
	var started = clock()
	var host = await creator(address)
	expect(host.zone.zone_time() <= clock() - started + TOLERANCE_S, "it starts at zero")
	await wait_s(1.0)
	var guest = await joiner(host.zone.code, address)
	await wait_s(5.0)
	print("the clocks differ by %.2f ms" % (1000.0 * (clock_offset(guest) - clock_offset(host))))
	expect_near(clock_offset(guest), clock_offset(host), TOLERANCE_S, "the guest's clock")


func test_it_runs_through_pauses_stalls_slow_motion_and_a_leader_change():
	var pilots = await party(3, address_of(new_server()))
	await wait_s(3.0)
	var offset = clock_offset(pilots[0])
	var readings = []
	var read = func(): readings.append(pilots[2].zone.zone_time())
	get_tree().process_frame.connect(read)
	get_tree().paused = true
	Engine.time_scale = 0.1
	await wait_s(1.0)
	OS.delay_msec(1500)
	Engine.time_scale = 1.0
	pilots[0].zone.leave_zone()
	await wait_s(2.0)
	get_tree().process_frame.disconnect(read)
	for pilot in pilots.slice(1):
		expect_near(clock_offset(pilot), offset, TOLERANCE_S, "the clock")
	var in_order = readings.duplicate()
	in_order.sort()
	expect(readings == in_order, "the clock ran backwards")


func test_the_leader_sends_its_state_each_second_even_while_blocked():
	var host = await creator()
	var guest = await old_client(HERE)
	await join_zone(guest, host.zone.code)
	await wait_s(1.0)
	var blocked_at = host.zone.zone_time()
	OS.delay_msec(5000)
	await wait_s(0.5)
	var clocks = letters_of(guest, "zoneState").map(func(letter): return letter.data.clock)
	var meanwhile = clocks.filter(func(at): return blocked_at < at and at < blocked_at + 5.0)
	expect(meanwhile.size() in [4, 5, 6], "while blocked it sent %s" % [meanwhile])


func test_the_leader_sends_its_state_at_once_on_a_join_or_a_queue_change():
	var host = await creator()
	host.zone.auto_queue = false
	var guest = await old_client(HERE)
	var started = clock()
	for visit in 10:
		await join_zone(guest, host.zone.code)
		await take(guest, "zoneState")
		guest.say("leaveZone")
		await wait_until(func(): return host.zone.peers.size() == 1, "the guest's leaving")
		guest.letters.clear()
	expect_within(3.0, started, "ten joins")

	var follower = await joiner(host.zone.code, HERE)
	var changes = []
	follower.zone.zone_state_changed.connect(func(): changes.append(Array(follower.zone.queue)))
	started = clock()
	for change in 10:
		host.zone.set_queue(["bot-%d" % change])
		await wait_until(func(): return ["bot-%d" % change] in changes, "zone_state_changed")
	expect_within(2.0, started, "ten changes")
