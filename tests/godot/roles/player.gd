extends "res://support/match_case.gd"
## A player of "vault", steered by `suite/matches`: its orders come as the cues 1, 2, 3 and so on.

var pilot = new_pilot()
var node = new_match(pilot)
## By the label that the order gave.
var answers = {}


## Options: `name`; `code` to join, or else it creates; `address`.
func play():
	Engine.max_fps = 30
	pilot.plays = false
	while not pilot.zone.in_zone:
		# A lossy link may cost the first attempt.
		if options.has("code"):
			pilot.zone.join(options.code, options.name, options.address)
		else:
			pilot.zone.create({}, options.name, options.address)
		print("entry: ", await pilot.zone.wait_for_entry())
	print("ready: ", pilot.zone.code)
	var number = 1
	while await obey(str_to_var(await wait_for_cue(str(number)))):
		number += 1


## The option `file` is the replay.
func check():
	var checked = NetMatch.check_replay(FileAccess.get_file_as_bytes(options.file))
	expect(checked.ok, checked.text)
	print("hash: ", checked.hash)


func obey(order):
	match order:
		["report"]:
			print("report: ", JSON.stringify(report()))
		["open"]:
			expect(node.open("vault"), "open")
		["ready"]:
			node.set_ready(true)
		["send", var label, var command, var args]:
			send(label, command, args)
		["store", var path]:
			FileAccess.open(path, FileAccess.WRITE).store_buffer((await node.get_replay()).replay)
		["quit"]:
			return false
		_:
			fail("no such order: %s" % [order])
	return true


func send(label, command, args):
	answers[label] = await node.command(command, args)


func report():
	var outcomes = {}
	for label in answers:
		var answer = answers[label]
		outcomes[label] = answer.reason if answer.reason else "accepted"
		if answer.id in node.saved:
			outcomes[label] = "saved"
	var view = {"purse": 0, "tags": [], "secrets": [], "presences": []}.merged(node.view, true)
	view.cells = node.view.get("cells", {}).values()
	view.merge({"phase": node.phase, "phases": node.phases, "slot": node.slot, "epoch": node.epoch})
	view.merge({"players": node.players.size(), "results": node.results, "answers": outcomes})
	view.is_hosting = pilot.zone.is_hosting()
	return view.merged({"is_leader": pilot.zone.is_leader(), "trace": pilot.trace})
