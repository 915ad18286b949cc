extends "res://support/zone_case.gd"
## A game in a zone, steered by `suite/pilot.rs`: its orders come as the cues 1, 2, 3 and so on.

const SECRET = "(?i)token|[0-9a-f]{32}"

var pilot = new_pilot()
var secret = RegEx.create_from_string(SECRET)
var last_zone_time = 0.0
## By pilot id: when their last state arrived, how old it was, and the longest wait for one.
var heard_at = {}
var ages = {}
var gaps = {}
## A state from before this says nothing about the current connection.
var connected_at = 0.0
## While true, each frame sends the next number as an event and as a property.
var talks = false
var said = 0


func _process(_delta):
	var zone_time = pilot.zone.zone_time()
	if pilot.zone.in_zone:
		expect(zone_time >= last_zone_time, "the clock ran backwards")
	last_zone_time = zone_time
	if talks:
		said += 1
		expect(pilot.zone.send_event("count", said), "the event is refused")
		expect(pilot.zone.set_my_property("said", said), "the property is refused")


## Options: `name`; `code` to join, or else it creates; `address`, `bots`, `grace` and `encoding`.
## `transport` is this machine's IP address on the example's transport. `unnamed` keeps it secret.
func play():
	pilot.client.message.connect(hear)
	pilot.client.connected.connect(func(_reconnect): connected_at = clock())
	pilot.client.prefer_json = options.get("encoding") == "json"
	pilot.bots_launch = true
	pilot.zone.resume_grace_s = float(options.get("grace", pilot.zone.resume_grace_s))
	LanDiscovery.start_listening()
	if options.has("transport"):
		adopt(load("res://transport/transport.gd").new(pilot.zone, options.transport))
	if options.has("unnamed"):
		pilot.zone.transport_address = ""
	var address = options.get("address", "")
	if options.has("code"):
		pilot.zone.join(options.code, options.name, address)
	else:
		pilot.zone.create({"botsCount": int(options.get("bots", 0))}, options.name, address)
	await wait_until(func(): return pilot.zone.in_zone and pilot.zone.has_clock, "the zone")
	print("ready")

	var number = 1
	while await obey(await wait_for_cue(str(number)), number):
		number += 1


func obey(order, number):
	match order:
		"report":
			print("report: ", JSON.stringify(report(), "", false, true))
		"forget":
			pilot.trace.clear()
			gaps.clear()
		"take off":
			pilot.body.phase = "FLY"
		"talk":
			talks = true
		"hush":
			talks = false
		"say goodbye":
			pilot.zone.send_event("goodbye", said)
			return false
		"leave":
			pilot.zone.leave_zone()
		"lock":
			expect(pilot.zone.set_locked(true), "set_locked")
		"provoke":
			pilot.client.send("pilotState", {"own": "panic now"})
		_ when order.begins_with("kick "):
			expect(pilot.zone.kick(order.trim_prefix("kick ")), "kick")
		"block":
			print("blocking")
			while not has_cue(str(number + 1)):
				OS.delay_msec(20)
		"quit":
			return false
		_:
			fail("no such order: " + order)
	return true


func hear(type, data, from_id):
	var text = type + str(data)
	expect(secret.search(text) == null, "the message signal shows a secret: " + text)
	pilot.client.letters.clear()
	if type == "pilotState":
		var id = data.pilotId if data.isBot else from_id
		gaps[id] = maxf(gaps.get(id, 0.0), clock() - heard_at.get(id, clock()))
		heard_at[id] = clock()
		ages[id] = pilot.zone.zone_time() - data.t


func report():
	var zone = pilot.zone
	var shown = {}
	for id in pilot.pilots.get_pilot_ids():
		var sample = pilot.pilots.sample(id)
		shown[id] = {
			"phase": sample.phase,
			"away": sample.away,
			"is_fresh": heard_at.get(id, -INF) > maxf(connected_at, clock() - 0.5),
			"gap_s": gaps.get(id, 0.0),
			"age_s": ages.get(id, 0.0),
		}
	return {
		"id": zone.my_id,
		"code": zone.code,
		"is_connected": zone.in_zone and not zone.is_reconnecting,
		"is_hosting": zone.is_hosting(),
		"is_isolated": zone.is_isolated,
		"transport_address": zone.transport_address,
		"is_locked": zone.is_locked,
		"leader": zone.leader_id,
		"peers": zone.peer_ids(),
		"away": Array(zone.peer_ids()).filter(zone.is_away),
		"queue": zone.queue,
		"clock_offset_s": clock_offset(pilot),
		"server_offset_s": pilot.client.server_time() - Time.get_unix_time_from_system(),
		"thinned": pilot.client.get_stats().thinned_states_in,
		"shown": shown,
		"nearby": LanDiscovery.zones.map(func(entry): return entry.code + " " + entry.address),
		"trace": pilot.trace,
		"said": said,
		"heard": heard(),
	}


## By sender: how many numbers have come, which must be 1, 2, 3 and so on, and what else is known.
func heard():
	var all = {}
	for event in pilot.events:
		var of_sender = all.get_or_add(event[2], {"count": 0, "has_said_goodbye": false})
		if event[0] == "goodbye":
			of_sender.has_said_goodbye = true
		else:
			of_sender.count += 1
		expect_eq(event[1], of_sender.count, "the number from " + event[2])
	for id in all:
		all[id].property = pilot.zone.peer_properties(id).get("said", 0)
	expect_eq(pilot.missed.filter(func(id): return id != ""), [], "events were missed")
	return all
