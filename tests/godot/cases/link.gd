extends "res://support/case.gd"
## The link simulator, the statistics and the debugger's monitors.

const STATS = [
	"backlog",
	"bytes_in",
	"bytes_out",
	"clock_error_ms",
	"direct_paths",
	"dropped_packets_in",
	"dropped_packets_out",
	"dropped_states",
	"encoding",
	"interpolation_delay_ms",
	"jitter_ms",
	"loss",
	"path",
	"pilots",
	"round_trip_ms",
	"thinned_states_in",
	"thinned_states_out",
	"udp",
]

var near
var far


func meet(link):
	var pilots = await zone_of(2, address_of(new_server()))
	near = pilots[0]
	far = pilots[1]
	near.smoothing = 1.0
	near.ping_interval_s = 0.1
	expect(near.simulate_link(link), "%s is refused" % [link])


## Sends numbered states from `sender`, and returns the numbers that reach `receiver`.
func send_numbers(sender, receiver, count, at_least):
	for number in count:
		sender.send("pilotState", {"t": number})
		await get_tree().process_frame
	await wait_until(func(): return letters_of(receiver, "pilotState").size() >= at_least, "them")
	await wait_s(1.0)
	return letters_of(receiver, "pilotState").map(func(letter): return int(letter.data.t))


func test_latency_shows_in_the_round_trip_until_it_is_switched_off():
	await meet({"latency_ms": 300})
	await wait_until(func(): return near.latency_ms >= 295.0, "a slow round trip")
	await wait_until(func(): return near.get_stats().round_trip_ms >= 250.0, "the statistic")
	expect(near.simulate_link("off"), "off")
	await wait_until(func(): return near.latency_ms < 100.0, "a quick round trip")


func test_process_priority_moves_the_signals_within_the_frame():
	await meet("off")
	var order = []
	near.process_priority = -2000
	far.process_priority = -3000
	for client in [near, far]:
		client.message.connect(func(type, _data, _from): order.append([type, client]))
	await wait_s(0.1)
	near.send("pilotState", {"t": 1})
	far.send("pilotState", {"t": 1})
	OS.delay_msec(1000)
	await wait_s(0.1)
	var states = order.filter(func(entry): return entry[0] == "pilotState")
	expect_eq(states.map(func(entry): return entry[1]), [far, near])


func test_jitter_keeps_the_order():
	await meet({"latency_ms": 200, "jitter_ms": 80})
	expect_eq(await send_numbers(near, far, 40, 40), range(40))
	expect_eq(await send_numbers(far, near, 40, 40), range(40))
	# Unsmoothed, the figure is one random difference, which may be small.
	await wait_until(func(): return near.get_stats().jitter_ms > 20.0, "jitter to be measured")


func test_only_states_are_lost():
	await meet({"state_loss": 0.5})
	for ends in [[near, far], [far, near]]:
		var arrived = (await send_numbers(ends[0], ends[1], 100, 15)).size()
		expect(arrived in range(15, 80), "%d of 100 states arrived" % arrived)
	expect(near.get_stats().dropped_states >= 20, "they are counted")
	near.simulate_link({"state_loss": 1})
	far.send("leaveZone")
	await take(near, "peerLeft")


func test_stalls_hold_everything_up_and_lose_nothing():
	await meet({"stall_every_s": 1.5, "stall_s": 0.8})
	var delays = []
	for message in 30:
		var sent = clock()
		near.send("zoneState", {"clock": message})
		expect_eq((await take(far, "zoneState")).data.clock, float(message))
		delays.append(clock() - sent)
		await wait_s(0.05)
	expect(delays.max() > 0.4 and delays.min() < 0.2, "the delays are %s" % [delays])
	expect_eq(near.milestones(), ["connected(false)"])


func test_presets_may_be_chosen_before_connecting():
	var address = address_of(new_server())
	for preset in ["off", "wifi", "mobile", "awful"]:
		var client = new_client()
		expect(client.simulate_link(preset), preset)
		client.connect_to_server(address, "Pilot")
		await take(client, "pong")
		expect(preset != "awful" or client.latency_ms > 100.0, "awful is slow")


func test_a_wrong_link_is_named():
	var mistakes = {
		"dial-up": "dial-up",
		"latncy_ms": {"latncy_ms": 5},
		"state_loss": {"state_loss": 20},
		"jitter_ms": {"jitter_ms": NAN},
		"stall_s": {"stall_s": "long"},
	}
	for cause in mistakes:
		expect_error(cause)
		expect_eq(NetClient.simulate_link(mistakes[cause]), false, cause)


func test_the_monitors_show_the_autoloads_statistics():
	var keys = NetClient.get_stats().keys()
	keys.sort()
	expect_eq(keys, STATS)
	var address = address_of(new_server())
	var other = await online_client(address)
	NetZone.create({}, "Pilot", address)
	await NetZone.zone_entered
	await join_zone(other, NetZone.code)
	for number in 30:
		other.send("pilotState", {"t": NetZone.zone_time(), "wing": "w"})
		await wait_s(0.1)
	var stats = NetClient.get_stats()
	expect(stats.bytes_in > 0 and stats.bytes_out > 0 and stats.round_trip_ms > 0.0, str(stats))
	expect(stats.interpolation_delay_ms > 50.0, str(stats))

	var names = Performance.get_custom_monitor_names()
	var ours = names.filter(func(id): return id.begins_with("deltaplan_net/"))
	print("monitors: ", ours)
	expect(ours.size() >= 7, "the monitors are %s" % [names])
	var values = ours.map(Performance.get_custom_monitor)
	expect(values.all(func(value): return value >= 0), "the monitors read %s" % [values])
	expect(values.filter(func(value): return value > 0).size() >= 4, "they read %s" % [values])
	NetZone.leave_zone()


func test_the_simulator_loses_udp_packets_and_the_statistics_show_it():
	await meet("off")
	await wait_until(func(): return near.get_stats().path == "udp", "the lane")
	expect(near.simulate_link({"packet_loss": 0.1, "packet_reorder": 0.05}), "it is refused")
	var highest_loss = 0.0
	var number = 0
	while highest_loss < 0.02:
		number += 1
		near.send("pilotState", {"t": number})
		near.send("zoneState", {"clock": number})
		expect_eq((await take(far, "zoneState")).data.clock, float(number))
		highest_loss = maxf(highest_loss, near.get_stats().loss)
	near.use_udp = false
	await wait_until(func(): return near.get_stats().path == "websocket", "the lane's end")
	expect_eq(near.milestones(), ["connected(false)"])


func test_each_other_pilot_has_figures_and_monitors():
	var address = address_of(new_server())
	var other = await online_client(address)
	NetZone.create({}, "Pilot", address)
	await NetZone.zone_entered
	await join_zone(other, NetZone.code)
	var id = other.my_id
	var figures = func(): return NetClient.get_stats().pilots.get(id, {})
	await wait_until(func(): return figures.call().get("round_trip_ms", 0.0) > 0.0, "figures")
	expect_eq(figures.call().path, "relay")
	var monitor = "deltaplan_net_pilots/%s_round_trip_ms" % id
	expect(Performance.get_custom_monitor(monitor) > 0.0, "the monitor")
	other.send("leaveZone")
	await wait_until(func(): return not Performance.has_custom_monitor(monitor), "its removal")
	expect_eq(NetClient.get_stats().pilots, {})
	NetZone.leave_zone()
