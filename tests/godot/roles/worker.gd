extends "res://support/match_case.gd"
## The Godot processes of `suite/workers` that are no workers.

const Saboteur = preload("res://support/saboteur.gd")


## Plays each replay in the option `folder`.
func check():
	var replays = {}
	for file in DirAccess.get_files_at(options.folder):
		var checked = {}
		for version in ["1", "2"]:
			if checked.get("error", "RULES_MISMATCH") == "RULES_MISMATCH":
				Engine.set_meta("version", version)
				NetMatch.add_rules(Saboteur)
				var replay = FileAccess.get_file_as_bytes(options.folder.path_join(file))
				checked = NetMatch.check_replay(replay)
		expect(checked.ok, checked.text)
		replays[file] = {"hash": checked.hash, "tags": checked.state.tags}
	print("replays: ", JSON.stringify(replays))


func play_through_an_outage():
	var nodes = (await party(2, options.address)).map(new_match)
	nodes[0].open("vault", {}, true)
	nodes.map(func(node): node.set_ready(true))
	await wait_for_phase(nodes, "running")
	print("running")
	expect(await nodes[1].storage_changed and nodes[1].is_storage_down, "the storage is down")
	var answer = await nodes[1].command("tag", ["late"])
	expect(answer.accepted and nodes[1].saved.is_empty(), "accepted, and not saved")
	print("storage is down")
	expect(not await nodes[1].storage_changed, "the storage is back")
	await wait_until(func(): return nodes[1].saved == [answer.id], "the command to be saved")
