extends "res://support/flight_case.gd"
## Nodes that follow a pilot, and a shifting origin.

const TURNED = Quaternion(0.0, 0.6, 0.0, 0.8)
const PLACE = Vector3(1, 2, 3)


func stand_turned():
	each_frame = sender.pilots.set_local_state.bind(PLACE, TURNED, Vector3.ZERO, "STAND", "w")
	await wait_for_sample(viewer, "1", "pos", PLACE)
	await wait_s(0.5)


func follower(node = Node3D.new(), parent = self):
	parent.add_child(node)
	viewer.pilots.follow("1", node)
	return node


func test_a_node_2d_follows_in_pixels_whatever_its_parent_and_its_flip():
	await meet()
	var me = adopt(Node2D.new())
	me.position = Vector2(1234.5, -700.25)
	me.rotation = -2.5
	me.scale.x = -1.0
	var parent = adopt(Node2D.new())
	parent.transform = Transform2D(1.0, Vector2(3, 3), 0.0, Vector2(50, 60))
	var nodes = [follower(Node2D.new()), follower(Node2D.new(), parent)]
	nodes[0].scale = me.scale
	each_frame = sender.pilots.set_local_state_2d.bind(me, Vector2.ZERO, Color.RED)
	await wait_until(func(): return nodes[0].position.distance_to(me.position) < 0.2, "the place")
	expect_eq([nodes[0].scale, nodes[1].scale], [me.scale, Vector2.ONE])
	expect_near(nodes[0].rotation, me.rotation, 0.005, "the flipped node's angle")
	expect_near(nodes[1].global_rotation, me.rotation, 0.005, "the angle under a parent")
	expect_near(
		nodes[1].global_position.distance_to(me.position), 0.0, 0.2, "the place under a parent"
	)
	expect_eq(viewer.pilots.sample("1").colors.sat, 1.0)


func test_a_2d_players_small_leap_is_smoothed_and_not_taken_for_a_teleport():
	await meet()
	var me = adopt(Node2D.new())
	me.position.x = 100.0
	var node = follower(Node2D.new())
	each_frame = sender.pilots.set_local_state_2d.bind(me, Vector2.ZERO)
	await wait_until(func(): return node.position.x == 100.0, "the first place")
	var is_between = func(): return node.position.x > 101.0 and node.position.x < 139.0
	# A long frame may skip one leap, but a teleport would skip them all.
	for leap in 20:
		me.position.x = 100.0 if leap % 2 else 140.0
		await wait_until(
			func(): return is_between.call() or node.position.is_equal_approx(me.position), "a move"
		)
		if is_between.call():
			return
	fail("it has never been between the two places")


func test_only_nodes_with_a_place_send_and_follow():
	await meet()
	expect_error("must be a Node2D or a Node3D")
	viewer.pilots.follow("1", adopt(Control.new()))
	expect_error("the node is null")
	expect_eq(sender.pilots.set_local_state_2d(null, Vector2.ZERO), false)


func test_the_scale_stays_the_games():
	await meet()
	var big = adopt(Node3D.new())
	big.scale = Vector3.ONE * 2.0
	big.rotation.x = 1.0
	var nodes = [follower(), follower(Node3D.new(), big), follower(), follower()]
	var scales = [Vector3(1, 2, 3), Vector3.ONE, Vector3(1, -1, 1), Vector3.ONE * 0.5]
	nodes[0].scale = Vector3.ONE * 0.01
	await stand_turned()
	create_tween().tween_property(nodes[0], "scale", scales[0], 0.3)
	create_tween().tween_property(big, "scale", Vector3.ONE * 5.0, 0.3)
	nodes[2].scale = scales[2]
	nodes[3].scale = Vector3.ZERO
	await wait_s(0.5)
	nodes[3].scale = scales[3]
	await wait_s(0.5)
	for index in nodes.size():
		var wanted = Basis(TURNED) * Basis.from_scale(scales[index] * (5.0 if index == 1 else 1.0))
		for axis in 3:
			expect_near(nodes[index].global_basis[axis], wanted[axis], 0.005, "node %d" % index)
		expect_near(nodes[index].global_position, PLACE, 0.01, "the position")


func test_a_mirrored_or_stretched_parent_does_not_turn_the_node():
	await meet()
	var scales = [Vector3(-1, 1, 1), Vector3(1, 2, 1), Vector3(1, 1, 3)]
	var nodes = scales.map(func(_scale): return follower(Node3D.new(), adopt(Node3D.new())))
	for index in 2:
		nodes[index].get_parent().scale = scales[index]
	await stand_turned()
	nodes[2].get_parent().scale = scales[2]
	await wait_s(1.5)
	for node in nodes:
		expect_near(node.global_position, PLACE, 0.01, "the position")
		for axis in 3:
			var direction = node.global_basis[axis].normalized()
			expect_near(direction, Basis(TURNED)[axis], 0.005, str(node.get_parent().scale))


func test_freeing_the_pilots_node_gives_interpolation_back():
	await meet()
	var node = follower()
	expect_eq(node.physics_interpolation_mode, Node.PHYSICS_INTERPOLATION_MODE_OFF)
	viewer.set_process(false)
	viewer.pilots.free()
	await wait_s(0.1)
	expect_eq(node.physics_interpolation_mode, Node.PHYSICS_INTERPOLATION_MODE_INHERIT)


func test_a_scale_does_not_creep():
	await meet()
	await circle()
	var node = follower()
	node.scale = Vector3(0.3, 1.7, 2.9)
	await wait_s(3.0)
	expect_near(node.scale, Vector3(0.3, 1.7, 2.9), 0.00001, "the scale")


func test_with_physics_interpolation_a_node_is_drawn_where_it_was_put():
	get_tree().physics_interpolation = true
	await meet()
	await circle()
	var node = follower()
	var child = Node3D.new()
	node.add_child(child)
	await wait_s(0.2)
	for frame in 60:
		await get_tree().process_frame
		for drawn in [node, child]:
			var miss = drawn.get_global_transform_interpolated().origin - node.global_position
			expect_near(miss, Vector3.ZERO, 0.001, "the drawn position")
	viewer.pilots.follow("1", node)
	viewer.pilots.unfollow("1")
	expect_eq(node.physics_interpolation_mode, Node.PHYSICS_INTERPOLATION_MODE_INHERIT)
	get_tree().physics_interpolation = false


func test_a_body_that_physics_moves_too_is_warned_of():
	var is_dummy = PhysicsServer3D.get_class() == "PhysicsServer3DDummy"
	if lacks_logger() or skips(is_dummy, "this Godot has no 3D physics"):
		return
	await meet()
	await stand_turned()
	expect_error('physics also moves the RigidBody3D "Loose"')
	expect_error('physics also moves the CharacterBody3D "Walker"')
	var log = load("res://support/warnings.gd").new()
	OS.call("add_logger", log)
	var bodies = {
		"Loose": RigidBody3D.new(),
		"Frozen": RigidBody3D.new(),
		"Walker": CharacterBody3D.new(),
		"Idle": CharacterBody3D.new(),
	}
	for title in bodies:
		bodies[title].name = title
		follower(bodies[title])
	bodies.Frozen.freeze = true
	bodies.Walker.velocity = Vector3.ONE
	get_tree().physics_frame.connect(bodies.Walker.move_and_slide)
	await wait_until(func(): return log.texts.size() >= 2, "two warnings")
	for shift in 15:
		bodies.Frozen.position.x -= 1.0
		viewer.pilots.origin.x += 1.0
		for frame in 20:
			await get_tree().process_frame
	await circle()
	OS.call("remove_logger", log)
	expect_eq(log.texts.size(), 2, str(log.texts))


func test_each_game_has_its_own_origin():
	await meet()
	sender.pilots.origin = Vector3(4e6, 0, 1000)
	viewer.pilots.origin = Vector3(4e6, 0, 0)
	var node = follower()
	stand_at(Vector3(0.01, 2, 3))
	await wait_for_sample(viewer, "1", "pos", Vector3(0.01, 2, 1003))
	await wait_s(0.3)
	expect_eq(letters_of(viewer.client, "pilotState")[-1].data.pos.x, 4000000.01, "on the wire")

	viewer.pilots.origin += Vector3(0, 0, 1024)
	var places = [viewer.pilots.get_pose("1").origin, viewer.pilots.sample("1").pos]
	for place in places:
		expect_near(place, Vector3(0.01, 2, -21), 0.001, "at once")
	var drawn = []
	(func(): drawn.append(node.position)).call_deferred()
	await get_tree().process_frame
	expect_near(drawn[0], Vector3(0.01, 2, -21), 0.001, "in the same frame")
	expect_error("origin must be finite")
	viewer.pilots.origin = Vector3.INF
	expect_eq(viewer.pilots.origin, Vector3(4e6, 0, 1024))


func test_a_bot_is_flown_and_inherited_relative_to_the_origin():
	await meet()
	var inherited = []
	viewer.pilots.bots_inherited.connect(inherited.append_array)
	sender.pilots.origin = Vector3(1000, 0, 0)
	viewer.pilots.origin = Vector3(900, 0, 0)
	sender.pilots.send_bot_state("bot-1", PLACE, LEVEL, Vector3.ZERO, "FLY", "Bot", "w")
	await wait_for_sample(sender, "bot-1", "pos", PLACE)
	await wait_for_sample(viewer, "bot-1", "pos", Vector3(101, 2, 3))
	sender.zone.leave_zone()
	await wait_until(func(): return inherited.size() == 1, "the bot")
	expect_near(inherited[0].pos, Vector3(101, 2, 3), 0.001, "its position")


func test_no_wing_flies_backwards_in_slow_motion_in_a_pause_or_after_a_stall():
	await meet()
	var flown = [0.0]
	each_frame = func():
		flown[0] += 12.0 * get_process_delta_time()
		var pos = Vector3.RIGHT * flown[0]
		sender.pilots.set_local_state(pos, LEVEL, Vector3.RIGHT * 12.0, "FLY", "w")
	await wait_for_sample(viewer, "1", "phase", "FLY")
	var node = follower()
	var steps = [
		Engine.set.bind("time_scale", 0.2),
		Engine.set.bind("time_scale", 1.0),
		get_tree().set_pause.bind(true),
		get_tree().set_pause.bind(false),
		OS.delay_msec.bind(1500),
	]
	await wait_s(0.5)
	var shown = [node.position.x]
	var watch = func():
		expect(node.position.x > shown[0] - 0.001, "from %f to %f" % [shown[0], node.position.x])
		shown[0] = node.position.x
	get_tree().process_frame.connect(watch)
	for step in steps:
		step.call()
		await wait_s(1.5)
	get_tree().process_frame.disconnect(watch)
	expect(shown[0] > flown[0] / 2.0, "it has flown")
