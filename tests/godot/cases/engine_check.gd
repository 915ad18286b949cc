extends "res://support/checks.gd"
## The library's check of SceneMultiplayer's private parts.
# suite: own-test


func new_check():
	var script = GDScript.new()
	script.source_code = FileAccess.get_file_as_string("res://engine_check.txt")
	expect_eq(script.reload(), OK, "the compiler's verdict")
	return script.new()


## What the check says if `change` is applied to each packet that begins with `head`.
func differences_with(head, change):
	var check = new_check()
	check.alter = func(packet):
		return change.call(packet) if Array(packet.slice(0, head.size())) == head else packet
	return Array(check.run(self))


func flip(packet, offset):
	if offset < packet.size():
		packet[offset] ^= 8
	return packet


func test_this_godot_is_as_expected_and_nothing_is_left():
	# Godot 4.4 has no loggers, and the run's own log must do there.
	var log_of_run = (
		load("res://support/warnings.gd").new() if ClassDB.class_exists("Logger") else null
	)
	if log_of_run:
		OS.call("add_logger", log_of_run)
	var began = clock()
	var check = new_check()
	var compiled = clock()
	expect_eq(check.run(self), PackedStringArray())
	print(
		"compiled in %.1f ms, ran in %.1f" % [(compiled - began) * 1e3, (clock() - compiled) * 1e3]
	)
	var objects = Performance.get_monitor(Performance.OBJECT_COUNT)
	expect_eq(check.run(self), PackedStringArray())
	expect_eq(Performance.get_monitor(Performance.OBJECT_COUNT), objects, "objects")
	expect_eq(get_child_count(true), 0, "children")
	await get_tree().process_frame
	if log_of_run:
		OS.call("remove_logger", log_of_run)
		expect_eq(log_of_run.texts, [])


func test_it_runs_in_a_branch_with_its_own_multiplayer_while_that_is_polled():
	var api = SceneMultiplayer.new()
	get_tree().set_multiplayer(api, get_path())
	var check = new_check()
	var wire = check._Wire.new()
	wire.id = 2
	api.multiplayer_peer = wire
	wire.peer_connected.emit(1)
	var results = []
	api.peer_packet.connect(func(_from, _bytes): results.append(check.run(self)))
	wire.inbox.append(PackedByteArray([3, 0]))
	await wait_until(func(): return not results.is_empty(), "the poll")
	expect_eq(results, [PackedStringArray()])
	expect_eq(multiplayer, api)
	get_tree().set_multiplayer(null, get_path())


func test_a_packet_of_another_form_is_named():
	var parts = {
		[7, 1]: "ADD_PEER",
		[7, 2]: "DEL_PEER",
		[1]: "SIMPLIFY_PATH",
		[4]: "SPAWN",
		[5]: "DESPAWN",
		[6]: "SYNC"
	}
	var changes = [
		flip.bind(0),
		func(packet): return packet.slice(0, 1) + PackedByteArray([0]) + packet.slice(1),
		func(packet): return packet + PackedByteArray([0]),
		func(packet): return packet.slice(0, -1),
		func(_packet): return PackedByteArray(),
	]
	for head in parts:
		for change in changes:
			expect_eq(
				differences_with(head, change), ["The %s packet has another form." % parts[head]]
			)


func test_other_changes_are_named():
	var flip_data = func(packet): return flip(packet, 40) if packet.size() > 50 else packet
	var flip_scene = func(packet): return flip(packet, 1) if packet[14 + 4] == 66 else packet
	for trial in [
		[[7, 3], flip.bind(2), "RELAY"],
		[[0x16], func(packet): return PackedByteArray([6]) + packet.slice(1), "delta"],
		[[4], flip_data, "var_to_bytes"],
		[[4], flip_scene, "in the tree already"],
	]:
		var differences = differences_with(trial[0], trial[1])
		expect_eq(differences.size(), 1, str(differences))
		expect_in(trial[2], str(differences))
