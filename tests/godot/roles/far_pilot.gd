extends "res://roles/pilot.gd"
## A pilot behind a router, steered by `suite/internet.rs`.

var verdicts = []
## As it was when the game last heard that it is reachable.
var copied = ""


## With the option `maps`, it asks for a port mapping. `code` is an invitation.
func play_far():
	var zone = pilot.zone
	zone.port_mapping = options.has("maps")
	zone.invited_only = true
	zone.zone_entered.connect(func(_code): note(zone.reachability, zone.reachability_text))
	zone.reachability_changed.connect(note)
	await play()


func note(code, text):
	expect_eq([pilot.zone.reachability, pilot.zone.reachability_text], [code, text])
	expect_eq(pilot.zone.is_reachable, code == NetZone.REACH_MAPPED, "is_reachable")
	expect_eq(text == "", code == NetZone.REACH_NOT_ASKED, "the text of " + code)
	verdicts.append(code)
	if pilot.zone.is_reachable:
		copied = pilot.zone.invitation


func obey(order, number):
	match order:
		"map", "unmap":
			pilot.zone.port_mapping = order == "map"
		"copied":
			print("copied: ", copied)
		"invitation":
			print("invitation: ", pilot.zone.invitation)
		"verdicts":
			print("verdicts: ", " ".join(verdicts))
		"await udp":
			await wait_until(func(): return pilot.client.get_stats().path == "udp", "the UDP lane")
			print("on udp")
		_ when order.begins_with("await "):
			await wait_until(func(): return order == "await " + pilot.zone.reachability, order)
		_:
			return await super(order, number)
	return true
