extends "player.gd"
## A race whose host is killed in mid-flight, and whose next host is killed after the result.
##
## Option: `godot`, the command that starts the engine for those hosts.

const STARTING_S = 60.0

var _processes = []


func _exit_tree():
	for id in _processes:
		OS.kill(id)


func test_the_one_result_outlives_two_hosts():
	var host_file = _start_rival(["gates=1"])
	await start_game()
	var zone = await _zone_in(host_file)
	# The order of joining is the order of hosting, so the game lets the heir in first.
	await _zone_in(_start_rival(["gates=2", "code=" + zone[0], "address=" + zone[1]]))
	NetZone.join(zone[0], "Ann", zone[1])
	await wait_until(func(): return NetZone.has_clock, "the zone")
	var heir = NetZone.peer_ids()[1]
	var results = []
	NetMatch.finished.connect(results.append)

	await see(tr("R joins, N declines."))
	await press(KEY_R)
	hold(KEY_W, true)
	await wait_until(func(): return race().is_on(), "the race")
	var watched = await rival_joins("Watcher", zone[1])
	var has_a_gate = func(row): return row.gates > 0
	await wait_until(func(): return NetMatch.view.standings.all(has_a_gate), "the first gate")
	var times = race().racer.times
	var start_at = NetMatch.view.start_at
	await shoot("race-gate")
	OS.kill(_processes.pop_front())
	await wait_until(func(): return results.size() > 0, "the result", STARTING_S)
	hold(KEY_W, false)
	await see(tr("Race result"))
	await shoot("race-result")
	var result = results[0]
	var rows = result.standings
	expect_eq([NetZone.leader_id, NetMatch.epoch], [heir, 2])
	expect_eq(rows.map(func(row): return row.status), ["finished", "finished", "left"])
	expect_eq([rows[2].name, rows[2].gates], ["Pilot 1", 1])
	var own = rows.filter(func(row): return row.id == NetZone.my_id)[0]
	expect_eq(own.time, roundi((times[-1] - start_at) * 1000.0))
	await see(Look.race_time(own.time))
	await wait_until(func(): return "result" in NetZone.peer_properties(heir), "the heir's result")
	expect_eq(NetZone.peer_properties(heir).result, result)

	OS.kill(_processes.pop_front())
	await wait_until(NetZone.is_hosting, "the second takeover")
	var latecomer = await rival_joins("Latecomer")
	await wait_for_phase([NetMatch, watched, latecomer], "finished")
	expect_eq([results, watched.results, latecomer.results], [[result], [result], [result]])
	await press(KEY_ESCAPE)
	await see(Look.race_time(own.time))
	await shoot("race-result-menu")
	await choose("Call a race")
	await wait_for_phase([NetMatch, watched, latecomer], "lobby")


## Returns the file that the rival writes once it is in the zone.
func _start_rival(arguments):
	var title = "user://rival-%d-%d" % [OS.get_process_id(), _processes.size()]
	var file = ProjectSettings.globalize_path(title)
	var command = ["--headless", "--path", ProjectSettings.globalize_path("res://")]
	command += ["res://runner.tscn", "--", "tests/rival.gd", "only=play", "file=" + file]
	_processes.append(OS.create_process(options.godot, command + arguments))
	return file


## `[code, address]`
func _zone_in(file):
	var line = func(): return FileAccess.get_file_as_string(file)
	var is_written = func(): return FileAccess.file_exists(file) and line.call().ends_with("\n")
	await wait_until(is_written, "a rival", STARTING_S)
	var words = line.call().strip_edges().split(" ")
	DirAccess.remove_absolute(file)
	return words
