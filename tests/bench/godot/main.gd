extends "res://bench.gd"
## What a flight costs the main thread.

const Crowd := preload("res://crowd.gd")
const ScriptClient := preload("res://script_client.gd")

const ADDRESS := "127.0.0.1:8080"
const ROUNDS := 15
## What a leader with 20 bots sends in one frame.
const BATCH := 21
const COLORS := {"hueDeg": 210.0, "sat": 0.75, "value": 0.85}


class Reading:
	var pose: Transform3D
	var vel: Vector3
	var phase: String


class Mover:
	extends Node
	var _wings: Array[Node3D] = []

	func _init(count: int) -> void:
		for _wing in count:
			_wings.append(Node3D.new())
			add_child(_wings[-1])

	func _process(delta: float) -> void:
		var pose := Transform3D(Basis.IDENTITY, Vector3.ONE * delta)
		for wing in _wings:
			wing.global_transform = pose


## Fills a zone but for one seat, and flies there for ever.
func crowd(case: String) -> Array:
	add_child(Crowd.new(ADDRESS, case == "own_field"))
	await tree_exiting
	return []


## Microseconds: the mean frame, and after a stall the first, second and worst frame.
func view(client: String, code: String, stall_s: String) -> Array:
	if client == "addon":
		NetPilots.pilot_appeared.connect(_add_wing)
		NetZone.join(code, "Viewer", ADDRESS)
	else:
		add_child(ScriptClient.new(ADDRESS, code))
	await _stopwatch.measure(WARM_UP_FRAMES)
	var frames := await _stopwatch.measure(FRAMES)
	var places := {}
	for wing: Node3D in find_children("", "Node3D", true, false):
		places[wing.position] = true
	assert(places.size() == Crowd.PILOTS + Crowd.BOTS, "not every wing has been moved")
	OS.delay_msec(int(stall_s) * 1000)
	var after := await _stopwatch.measure(60)
	return [_mean(frames), after[0], after[1], after.max()]


## Microseconds of a mean frame that only sets 35 nodes' transforms: what no client can avoid.
func move_only() -> Array:
	add_child(Mover.new(Crowd.PILOTS + Crowd.BOTS))
	await _stopwatch.measure(WARM_UP_FRAMES)
	return [_mean(await _stopwatch.measure(FRAMES))]


## Microseconds for one pilot's pose, velocity and phase: from the getters, from `sample`, and from
## the script client. Each reads all pilots once in a frame of its own, as a game would.
func reads(code: String) -> Array:
	NetZone.join(code, "Viewer", ADDRESS)
	await _stopwatch.measure(WARM_UP_FRAMES)
	var ids := PackedStringArray(NetPilots.get_pilot_ids())
	assert(ids.size() == Crowd.PILOTS + Crowd.BOTS, "not every pilot is shown")
	var pilots: NetPilotsNode = NetPilots
	var wing := Reading.new()
	var getters := func() -> void:
		for id in ids:
			wing.pose = pilots.get_pose(id)
			wing.vel = pilots.get_velocity(id)
			wing.phase = pilots.get_phase(id)
	var samples := func() -> void:
		for id in ids:
			var pilot := pilots.sample(id)
			wing.pose = Transform3D(Basis(pilot.rot as Quaternion), pilot.pos)
			wing.vel = pilot.vel
			wing.phase = pilot.phase
	var ours := await _per_call([getters, samples], ids.size())
	# The zone has one free seat.
	NetZone.leave_zone()
	await _stopwatch.measure(30)
	var client := ScriptClient.new(ADDRESS, code)
	add_child(client)
	await _stopwatch.measure(WARM_UP_FRAMES)
	var script_samples := func() -> void:
		for id in ids:
			var pilot := client.sample(id)
			wing.pose = pilot.pose
			wing.vel = pilot.vel
			wing.phase = pilot.phase
	return ours + await _per_call([script_samples], ids.size())


## Microseconds for setting one bot's state: in the addon, and in the script client.
func bots() -> Array:
	NetZone.create({}, "Leader")
	await NetZone.zone_entered
	var pilots: NetPilotsNode = NetPilots
	var client := ScriptClient.new(ADDRESS, "")
	var ids := PackedStringArray()
	for number in Crowd.BOTS:
		ids.append("bot-%d" % (number + 1))
	var rot := Quaternion(Vector3.UP, 1.0)
	var ours := func() -> void:
		var pos := Vector3.ONE * Engine.get_process_frames()
		for id in ids:
			pilots.send_bot_state(id, pos, rot, Vector3.ONE, "FLY", "Stork", "sport", COLORS)
	var theirs := func() -> void:
		var pos := Vector3.ONE * Engine.get_process_frames()
		for id in ids:
			client.send_bot_state(id, pos, rot, Vector3.ONE, "FLY", "Stork", "sport", COLORS)
	var figures := await _per_call([ours, theirs], ids.size())
	assert(pilots.get_pilot_ids().size() == ids.size(), "not every bot is flown")
	client.free()
	return figures


## Microseconds for one state: through the signal and through `JSON.parse_string`, then through
## `send` with plain Dictionaries, `send` with vectors, and `JSON.stringify`. In the case `zone` a
## NetZone uses the client, and in the case `own_field` every state has a field of the game's own.
func messages(code: String, case: String) -> Array:
	var heard := [0]
	NetClient.message.connect(
		func(_type: String, _data: Dictionary, _from: String) -> void: heard[0] += 1
	)
	if case == "zone":
		NetZone.join(code, "Viewer", ADDRESS)
		await NetZone.zone_entered
	else:
		NetClient.connect_to_server(ADDRESS, "Viewer")
		await NetClient.connected
		NetClient.send("joinZone", {"code": code})
	await _stopwatch.measure(WARM_UP_FRAMES)

	var state := Crowd.state(1, 123.4, false)
	if case == "own_field":
		state.merge(Crowd.OWN_FIELD)
	var plain := state.duplicate()
	for key: String in ["pos", "vel", "rot"]:
		plain[key] = _plain_axes(state[key])
	var text := JSON.stringify({"fromId": "1", "pilotState": plain})
	var rounds: Array[Array] = [[], [], [], [], []]
	for _round in ROUNDS:
		# A frame with many states in it, so that its fixed cost hardly counts.
		OS.delay_msec(800)
		heard[0] = 0
		rounds[0].append((await _stopwatch.measure(1))[0] / heard[0])
		var began := Time.get_ticks_usec()
		for _state: int in heard[0]:
			JSON.parse_string(text)
		rounds[1].append(float(Time.get_ticks_usec() - began) / heard[0])

		for form in 2:
			var data: Dictionary = [plain, state][form]
			await _stopwatch.measure(6)
			began = Time.get_ticks_usec()
			for _state in BATCH:
				NetClient.send("pilotState", data)
			rounds[2 + form].append(float(Time.get_ticks_usec() - began) / BATCH)
		await _stopwatch.measure(6)
		began = Time.get_ticks_usec()
		for _state in BATCH:
			JSON.stringify({"pilotState": plain})
		rounds[4].append(float(Time.get_ticks_usec() - began) / BATCH)
	return rounds.map(_median)


## Microseconds of the mean frame. The caller reads the other threads' time meanwhile.
func idle(mode: String) -> Array:
	if mode == "hosting":
		NetZone.create({}, "Host")
		print("zone: ", await NetZone.zone_entered)
		while NetZone.peers.size() < LocalServer.MAX_MEMBERS:
			await NetZone.peer_joined
		# The clocks' quick pings end after 10 s.
		await get_tree().create_timer(11.0).timeout
	print("measuring")
	var frames := await _stopwatch.measure(FRAMES)
	print("measured")
	await get_tree().create_timer(0.5).timeout
	return [_mean(frames)]


## Takes every free seat and says nothing.
func silent_guests(code: String) -> Array:
	for _guest in LocalServer.MAX_MEMBERS - 1:
		var client := NetClientNode.new()
		var zone := NetZoneNode.new()
		add_child(client)
		add_child(zone)
		zone.setup(client)
		zone.join(code, "Guest", ADDRESS)
	await tree_exiting
	return []


## The median microseconds of each job, divided by its `count` of calls. Each frame runs one job.
func _per_call(jobs: Array[Callable], count: int) -> Array:
	var times := jobs.map(func(_job: Callable) -> Array: return [])
	for frame in (FRAMES >> 1) * jobs.size():
		await _stopwatch.measure(1)
		var job := jobs[frame % jobs.size()]
		var began := Time.get_ticks_usec()
		job.call()
		times[frame % jobs.size()].append(float(Time.get_ticks_usec() - began) / count)
	return times.map(_median)


func _add_wing(id: String, _is_bot: bool) -> void:
	var wing := Node3D.new()
	add_child(wing)
	NetPilots.follow(id, wing)


static func _plain_axes(value: Variant) -> Dictionary:
	var axes := {}
	for axis: String in ["x", "y", "z", "w"] if value is Quaternion else ["x", "y", "z"]:
		axes[axis] = snappedf(value[axis], 0.001)
	return axes


static func _mean(values: Array[float]) -> float:
	return (
		values.reduce(func(sum: float, value: float) -> float: return sum + value) / values.size()
	)


static func _median(values: Array) -> float:
	values.sort()
	return values[values.size() >> 1]
