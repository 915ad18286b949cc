extends "res://support/zone_case.gd"
## The base of the cases that run on each server, and on the option `transport`: `binary`, `json` or
## `plug-in`.

const SocketPeer = preload("res://support/socket_peer.gd")

## The server itself, and the way to it on this run's transport.
var place
var address


func _ready():
	place = any_server()
	address = by_transport(place)
	Client.register_transport("plug", _dial)


func _exit_tree():
	Client.register_transport("plug", Callable())


func by_transport(host_and_port):
	return "plug:" + host_and_port if options.transport == "plug-in" else host_and_port


func new_pilot():
	var pilot = super()
	pilot.plays = false
	pilot.client.prefer_json = options.transport == "json"
	# One who could host would tell a pilot behind a tap the way around it.
	pilot.zone.host_migration = false
	return pilot


## A pilot who has joined through `tap`, and knows that the seat is kept.
func joiner_behind(tap, leader, pilot_name = "Dropper"):
	var pilot = await joiner(leader.zone.code, by_transport(address_of(tap)), pilot_name)
	await wait_until_kept(tap, pilot, leader)
	return pilot


func wait_until_kept(tap, pilot, other):
	await wait_until(
		func(): return tap.sent.any(func(it): return it.type == "keepSeat"), "keepSeat"
	)
	await settle(pilot, [other], other.zone.my_id)
	await settle(other, [pilot], pilot.zone.my_id)


## The patience is for each next event, because megabytes of JSON take long in a debug build.
func wait_for_events(pilot, count):
	while pilot.events.size() < count:
		var so_far = pilot.events.size()
		if not await wait_until(func(): return pilot.events.size() > so_far, "%d events" % count):
			break
	return pilot.events


## Everything that `sender` has sent before this has reached `receivers`, who keep no trace of it.
func settle(sender, receivers, to_id = ""):
	expect(sender.zone.send_event("settled", null, to_id), "send_event")
	var mark = ["settled", null, sender.zone.my_id]
	for pilot in receivers:
		# Senders take turns, so another's older events may come after it.
		await wait_until(func(): return mark in pilot.events, "quiet")
		pilot.events.erase(mark)


## That call of the pilot's zone must be refused with this code and these words.
func expect_refusal(pilot, method, arguments, code, words):
	expect_error(words)
	var result = pilot.zone.callv(method, arguments)
	var refusal = pilot.refusals.pop_back() if pilot.refusals else ["", ""]
	expect_eq([result, refusal[0]], [false, code], words)
	expect_in(words, refusal[1])


func _dial(typed):
	var host_and_port = typed.trim_prefix("plug:")
	for server in get_children():
		if server is LocalServer and address_of(server) == host_and_port:
			var end = MemoryPeer.new()
			server.attach_peer(end, typed)
			return end.other_end()
	return SocketPeer.new(host_and_port)
