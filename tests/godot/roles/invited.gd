extends "res://support/zone_case.gd"
## A game in a zone for the invited, steered by `suite/invitations.rs`.


## With the option `invitation` it joins, and otherwise it hosts.
func play():
	var zone = new_pilot().zone
	zone.invited_only = true
	if options.has("invitation"):
		zone.join(options.invitation, "Guest")
	else:
		zone.create({}, "Host")
	expect_eq(await zone.wait_for_entry(), {"ok": true, "error": "", "text": ""})
	print("ready: ", zone.code)
	var number = 1
	while await wait_for_cue(str(number)) == "report":
		var report = {"invitation": zone.invitation, "pilots": zone.peers.size()}
		print("report: ", JSON.stringify(report))
		number += 1
