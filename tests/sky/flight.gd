extends "res://support/checks.gd"
## The air, the glider and the autopilot, on a virtual clock.

const STEP_S := 0.05

var _terrain := Terrain.new()


func test_the_sky_depends_on_the_zone_and_the_time_alone():
	var point := Vector3(100, 700, -700)
	var early := _air(1)
	for second in 1000:
		early.flow(point, second)
	expect(early.flow(point, 1000.0) == _air(1).flow(point, 1000.0), "a late joiner differs")
	expect(early.flow(point, 1000.0) != _air(2).flow(point, 1000.0), "the seed is ignored")
	expect(early.flow(point, 1000.0) != early.flow(point, 1100.0), "the sky stands still")


func test_clouds_stand_over_lift_and_never_jump():
	var air := _air(3)
	var before := air.thermal(Vector2i(5, 3), 0.0)
	for second in range(1, 3000):
		var thermal := air.thermal(Vector2i(5, 3), second)
		var lift := air.flow(thermal.top + Vector3.DOWN * 300.0, second).y
		expect(absf(lift - thermal.lift) < 0.1, "%f m/s under a cloud of %f" % [lift, thermal.lift])
		expect(thermal.top.distance_to(before.top) < 1.0 or thermal.lift < 0.01, "a cloud jumped")
		before = thermal


func test_holding_the_run_key_launches_and_letting_go_fails():
	for seed in 10:
		var glider := _running(_air(seed))
		_fly(glider, Vector2(0, 1), 20.0)
		expect(glider.phase == "FLY", "with seed %d the launch ends %s" % [seed, glider.phase])
	var quitter := _running(_air(1))
	_fly(quitter, Vector2(0, 1), 1.0)
	_fly(quitter, Vector2.ZERO, 0.1)
	expect(quitter.is_down() and quitter.outcome == Glider.Outcome.FAILED_LAUNCH, "it launched")


func test_a_slow_touchdown_lands_and_a_fast_or_wet_one_crashes():
	var field := Vector3(1200, 0, -1900)
	var lake := Vector3(-650, 0, -2200)
	for trial in [[field, 0.0, "LANDED"], [field, 1.0, "CRASHED"], [lake, 0.0, "CRASHED"]]:
		var glider := Glider.new(_air(1))
		glider.stand_at(trial[0])
		glider.position.y += 5.0
		glider.release(Glider.FAST_SPEED if trial[1] else Glider.TRIM_SPEED)
		_fly(glider, Vector2(0, trial[1]), 60.0)
		expect(glider.phase == trial[2], "%s ends %s" % [trial, glider.phase])


func test_the_autopilot_climbs_and_stays_up():
	for seed in 6:
		var air := _air(seed)
		var glider := _running(air)
		var autopilot := Autopilot.new(air)
		var highest := 0.0
		for step in int(900.0 / STEP_S):
			glider.step(autopilot.steer(glider, step * STEP_S), step * STEP_S, STEP_S)
			highest = maxf(highest, glider.position.y)
		expect(glider.phase == "FLY" and highest > 700.0, "with seed %d: %f m" % [seed, highest])


func test_every_waiting_spot_is_on_the_meadow_and_clear_of_the_others():
	for place in 36:
		var spot := LaunchSite.spot(place)
		expect(absf(_terrain.height_at(spot) - spot.y) < 0.5, "spot %d is on the slope" % place)
		for other in place:
			expect(spot.distance_to(LaunchSite.spot(other)) >= 8.0, "spot %d is taken" % place)


func test_a_turn_counts_down_only_while_others_wait_and_is_missed_only_at_its_end():
	var turn := Turn.new()
	var steps = [
		[0.0, 0, false, INF, false],
		[100.0, 0, true, 60.0, false],
		[145.0, 0, true, 15.0, false],
		[160.1, 3, true, INF, true],
		[170.0, 1, true, INF, true],
		[180.0, 0, true, 60.0, false],
		# A pilot who was away has come back to the first place.
		[190.0, 1, true, INF, false],
		[200.0, 0, true, 60.0, false],
		[259.0, -1, true, INF, false],
		[262.0, 2, true, INF, false],
	]
	for step in steps:
		turn.update(step[0], step[1], step[2])
		expect_eq([turn.left_s, turn.is_missed], step.slice(3), "at %d s" % step[0])


func test_no_sail_is_green_or_like_another():
	var worn: Array[Color] = []
	for seat in 16:
		var color := Sails.color_of(Sails.colors(Sails.first_free(5, worn)))
		expect(color.h < 60.0 / 360.0 or color.h > 180.0 / 360.0, "%s is green" % color)
		for other in worn:
			var gap := Vector3(color.r - other.r, color.g - other.g, color.b - other.b).length()
			expect(gap > 0.25, "%s is like %s" % [color, other])
		worn.append(color)


func test_the_pilot_stands_then_lies_prone_and_lies_on_the_ground_after_a_crash():
	var wing := WingView.new(_terrain)
	add_child(wing)
	var pilot = wing.find_children("*", "PilotView", true, false)[0]
	var glider := _running(_air(1))
	var settled = func():
		wing.transform = Transform3D(Basis(glider.rotation()), glider.position)
		wing.set_phase(glider.phase)
		pilot._process(10.0)
		return pilot.body.global_transform
	expect(settled.call().basis.y.y > 0.95, "the pilot does not stand")
	_fly(glider, Vector2(0, 1), 4.0)
	_fly(glider, Vector2.ZERO, 10.0)
	# From the chase camera, a body that lies across the line of sight would look upright.
	var sight: Vector3 = (PilotView.HANG_POINT - ChaseCamera.OFFSET).normalized()
	expect(settled.call().basis.y.dot(sight) > 0.95, "the pilot does not look prone")
	glider.stand_at(LaunchSite.RAMP)
	glider.start_run()
	_fly(glider, Vector2.ZERO, 0.1)
	var body: Transform3D = settled.call()
	expect(absf(body.basis.y.y) < 0.1, "the pilot is upright after a crash")
	expect(absf(body.origin.y - _terrain.height_at(body.origin)) < 0.3, "the pilot hangs")


func test_the_radar_keeps_near_friends_apart():
	expect(Radar.pixels(30.0) >= Radar.SPACING, "a friend at 30 m is on the player's arrow")
	expect_eq([Radar.pixels(100.0), Radar.pixels(1000.0)], [Radar.INNER_RADIUS, Radar.RADIUS])
	var taken: Array[Vector2] = [Vector2.ZERO]
	for friend in 15:
		var spot := Vector2(Radar.pixels(2.0 * friend), 0.0)
		var place := Radar.clear_of(spot, taken)
		for other in taken:
			expect(place.distance_to(other) >= Radar.SPACING, "friend %d is hidden" % friend)
		expect(place.length() < Radar.INNER_RADIUS, "friend %d seems far away" % friend)
		taken.append(place)


func test_a_throttle_lets_a_burst_through_and_then_one_in_each_period():
	var throttle := Throttle.new(2.0, 3)
	var times = [0.0, 0.0, 0.0, 0.0, 1.9, 2.0, 2.0, 60.0, 60.0, 60.0, 60.0]
	expect_eq(times.filter(throttle.allows), [0.0, 0.0, 0.0, 2.0, 60.0, 60.0, 60.0])


func _air(zone_seed: int) -> Air:
	seed(zone_seed)
	return Air.new(_terrain, Air.new_zone(0))


func _running(air: Air) -> Glider:
	var glider := Glider.new(air)
	glider.stand_at(LaunchSite.RAMP)
	glider.start_run()
	return glider


func _fly(glider: Glider, stick: Vector2, seconds: float):
	for step in int(seconds / STEP_S):
		glider.step(stick, step * STEP_S, STEP_S)
