extends "res://support/case.gd"
## The base of the cases for NetZone and NetPilots.

const Pilot = preload("res://support/pilot.gd")
const Tap = preload("res://support/tap.gd")

## Where a pilot hosts by default.
const HERE = "127.0.0.1:8080"
const LEVEL = Quaternion.IDENTITY
const OUTSIDE = {
	"in_zone": false,
	"code": "",
	"invitation": "",
	"invitation_link": "",
	"is_invited_only": false,
	"needs_password": false,
	"zone": {},
	"peers": {},
	"leader_id": "",
	"has_clock": false,
	"is_reconnecting": false,
	"is_isolated": false,
	"is_reachable": false,
	"reachability": "NOT_ASKED",
	"reachability_text": "",
	"properties": {},
	"player_limit": 16,
	"is_locked": false,
	"is_public": false,
}


func new_pilot():
	return adopt(Pilot.new())


func new_tap(address):
	var tap = adopt(Tap.new())
	tap.server_address = address
	return tap


## A pilot in a new zone: at `address`, or else on a server of their own.
func creator(address = "", zone = {}, pilot = new_pilot()):
	expect(pilot.zone.create(zone, "Pilot 1", address), "create")
	await wait_until(func(): return pilot.zone.in_zone, "the new zone")
	# The bots come a frame later.
	await get_tree().process_frame
	return pilot


func joiner(code, address, pilot_name = "Guest", pilot = new_pilot()):
	expect(pilot.zone.join(code, pilot_name, address), "join")
	await wait_until(func(): return pilot.zone.in_zone and pilot.zone.has_clock, "the zone's clock")
	return pilot


## `count` pilots in one new zone at `address`, the leader first.
func party(count, address, zone = {}):
	var pilots = [await creator(address, zone)]
	while pilots.size() < count:
		pilots.append(await joiner(pilots[0].zone.code, address, "Pilot %d" % (pilots.size() + 1)))
	return pilots


func ids_of(pilots):
	return pilots.map(func(pilot): return pilot.zone.my_id)


func wait_for_event(pilot, entry):
	if not await wait_until(func(): return entry in pilot.trace, entry):
		print("the trace: ", pilot.trace, pilot.error_texts)


func wait_for_queue(pilots, queue):
	for pilot in pilots:
		var is_there = func(): return Array(pilot.zone.queue) == queue
		if not await wait_until(is_there, "the queue %s" % [queue]):
			print("the queue of %s is %s" % [pilot.zone.my_id, pilot.zone.queue])


## Waits until `viewer` shows the pilot `id` with this value, and returns the sample.
func wait_for_sample(viewer, id, key, value):
	var last = [{}]
	var is_shown = func():
		last[0] = viewer.pilots.sample(id)
		var shown = last[0].get(key, NAN)
		return shown.is_equal_approx(value) if shown is Vector3 else [shown] == [value]
	if not await wait_until(is_shown, "%s of %s to be %s" % [key, id, value]):
		print("the sample: ", last[0])
	return last[0]


## A pilot's zone time less the system's time, taken so that a preemption can't bend it.
func clock_offset(pilot):
	var readings = []
	for attempt in 5:
		var before = Time.get_unix_time_from_system()
		var offset = pilot.zone.zone_time() - before
		readings.append([Time.get_unix_time_from_system() - before, offset])
	return readings.min()[1]


func expect_near(actual, wanted, tolerance, what):
	var miss = actual - wanted
	var size = miss.length() if miss is Vector3 else absf(miss)
	expect(size <= tolerance, "%s: %s is not within %s of %s" % [what, actual, tolerance, wanted])


func expect_outside(zone):
	for property in OUTSIDE:
		expect_eq(zone.get(property), OUTSIDE[property], property)
	expect_eq([Array(zone.queue), Array(zone.peer_ids()), zone.zone_time()], [[], [], 0.0])
	expect_eq([zone.is_leader(), zone.is_hosting(), zone.may_run()], [false, false, false])
