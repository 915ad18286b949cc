extends "res://support/zone_case.gd"
## A game of any release that joins a zone, and prints why it can't stay.


func join():
	var pilot = new_pilot()
	pilot.zone.join(options.code, "Guest", options.address)
	var error = await pilot.zone.zone_error
	print("refused: ", error[0], " ", error[1])
