extends "res://support/case.gd"
## Games on a LAN, with default settings.

var frame_started = 0.0
var frame_times = []


func _process(_delta):
	frame_times.append(clock() - frame_started)


func host():
	var server = new_server(8080, "*")
	await create_zone(await online_client("127.0.0.1"))
	LanDiscovery.announce_failed.connect(fail)
	LanDiscovery.start_announcing(server.zones_info)
	print("ready")
	await wait_for_cue("quit")


## Prints the listed addresses whenever they change, and joins the first zone on cue.
func guest():
	var shown = ["none"]
	LanDiscovery.zones_changed.connect(
		func():
			var addresses = LanDiscovery.zones.map(func(zone): return zone.address)
			expect(addresses.size() <= 1, "one zone is listed as %s" % [addresses])
			shown.append(" ".join(addresses) if addresses else "none")
			if shown[-1] != shown[-2]:
				print("nearby: ", shown[-1])
	)
	expect(LanDiscovery.start_listening(), "listening")
	print("ready")
	await wait_for_cue("join")
	var zone = LanDiscovery.zones[0]
	var client = await online_client("%s:%d" % [zone.address, zone.port])
	expect_eq((await join_zone(client, zone.code)).code, zone.code)
	print("joined")
	await wait_for_cue("quit")


func unheard_host():
	var failures = []
	LanDiscovery.announce_failed.connect(failures.append)
	LanDiscovery.announce_failed.connect(func(text): print("failed: ", text))
	LanDiscovery.start_listening()
	LanDiscovery.start_announcing(func(): return [{"code": "4721", "port": 8080}])
	print("ready")
	for outage in 2:
		await wait_until(func(): return failures.size() > outage, "announce_failed")
		var failed_at = clock()
		var is_new = func(zone): return zone.last_seen_s > failed_at
		await wait_until(func(): return LanDiscovery.zones.any(is_new), "the zone's return")
		print("heard again")
	await wait_for_cue("quit")


func flooded_guest():
	var sizes = {}
	LanDiscovery.zones_changed.connect(
		func():
			expect(not sizes.has(Engine.get_process_frames()), "two signals in one frame")
			sizes[Engine.get_process_frames()] = LanDiscovery.zones.size()
	)
	LanDiscovery.start_listening()
	LanDiscovery.start_announcing(func(): return [{"code": "0001", "port": 8080}])
	await wait_until(func(): return LanDiscovery.zones.size() == 1, "the real zone")
	# The flood overflows the socket at random, and may take several real announcements with it.
	var repeater = adopt(Timer.new())
	repeater.timeout.connect(LanDiscovery.announce_now)
	repeater.start(0.1)
	# This node runs last, so `frame_times` covers every other node's share of a frame.
	process_priority = 1 << 30
	get_tree().process_frame.connect(func(): frame_started = clock())
	print("ready")
	await wait_for_cue("quit")
	expect_eq(sizes.values().max(), LanDiscovery.MAX_ZONES)
	expect_eq(LanDiscovery.zones[0].code, "0001", "the zone that was there first stays")
	frame_times.sort()
	var median_ms = frame_times[frame_times.size() / 2] * 1000.0
	print("a frame's median cost: %.3f ms" % median_ms)
	expect(median_ms < 4.0, "the flood takes a quarter of each frame")


func curious_guest():
	expect_eq(await http_get("http://10.77.0.1:8080/healthz"), [200, "ok"])
	var page = await http_get("http://10.77.0.1:8080/v1/status")
	expect(page[0] in [403, 404] and "zones" not in page[1], "the status page is %s" % [page])
