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
