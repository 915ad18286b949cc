extends "res://support/match_case.gd"
## A racer in a process of its own, for `takeover.gd` to kill. It shows its result as a property.
##
## Options: `gates`, how many it flies; `code` and `address`, without which it hosts; `file`, to
## which it writes those two once it is in the zone.

const COURSE = [Vector2i(0, -500), Vector2i(0, -555), Vector2i(0, -600)]
## It ends by itself, in case the test has died without killing it.
const LIFE_S = 120.0


func play():
	Engine.max_fps = 30
	# The wind is drawn from this, and must not blow a wing that nobody steers past a gate.
	seed(1)
	var pilot = new_pilot()
	pilot.zone.broadcast_address = "127.255.255.255"
	pilot.zone.remember_seat = false
	# The race waits for a killed racer until their seat ends.
	pilot.zone.resume_grace_s = 3.0
	var judge = new_match(pilot)
	judge.finished.connect(func(result): pilot.zone.set_my_property("result", result))
	judge.set_ready(true)
	if options.has("code"):
		await joiner(options.code, options.address, "Heir", pilot)
	else:
		await creator("", Air.new_zone(0), pilot)
		options.address = address_of(pilot.zone.get_server())
	var file = FileAccess.open(options.file, FileAccess.WRITE)
	file.store_line("%s %s" % [pilot.zone.code, options.address])
	file.close()
	if pilot.zone.is_leader():
		await wait_until(func(): return pilot.zone.peers.size() == 3, "the others", LIFE_S)
		judge.open(RaceRules.NAME, {"course": COURSE, "opened_at": pilot.zone.zone_time()})
	await wait_until(func(): return judge.phase == "running", "the race", LIFE_S)
	await judge.command("clock", [pilot.zone.zone_time()])
	await wait_until(func(): return judge.view.start_at > 0.0, "the start")
	for number in range(1, int(options.gates) + 1):
		var due = func(): return pilot.zone.zone_time() > judge.view.start_at + number * 2.0
		await wait_until(due, "the gate")
		while not (await judge.command("gate", [number, pilot.zone.zone_time()])).accepted:
			await wait_s(0.2)
	await wait_s(LIFE_S)
