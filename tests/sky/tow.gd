extends "res://support/checks.gd"
## The tow's path, on a virtual clock.

const FRAME_S := 1.0 / 60.0


func test_300_m_and_2_km_take_ten_seconds():
	for distance in [300.0, 2000.0]:
		var path := _tow(Vector3(0, 500, 0), _straight(Vector3(distance, 600, 0)), _flat)
		expect(absf(path.seconds - 10.0) <= 0.5, "%d m took %f s" % [distance, path.seconds])
		expect(path.first_speed < 0.1, "it jerks off at %f m/s" % path.first_speed)
		# Smootherstep's steepest slope is 1.875.
		var steepest: float = 1.875 * path.top_speed / Tow.RAMP_S
		expect(path.top_acceleration < steepest * 1.1, "it pulls at %f" % path.top_acceleration)


func test_a_short_tow_is_quick_and_stays_low():
	var terrain := Terrain.new()
	var field := terrain.ground_under(Vector3(1200, 0, -1900)) + Vector3.UP * 20.0
	for from in [LaunchSite.RAMP, LaunchSite.spot(1), field, Vector3(0, 700, -600)]:
		var path := _tow(from, _straight(from + Vector3.FORWARD * 86.0), terrain.height_at, 2.0)
		expect(path.seconds < 3.5 and path.highest < from.y + 8.0, "from %s: %s" % [from, path])


func test_the_time_grows_with_the_distance_from_none():
	var before := 0.0
	for distance in [0.0, 30.0, 100.0, 200.0, 300.0]:
		var path := _tow(Vector3(0, 500, 0), _straight(Vector3(distance, 500, 0)), _flat)
		expect(path.seconds >= before, "%d m took %f s" % [distance, path.seconds])
		before = path.seconds


func test_a_long_way_is_flown_at_1000_km_h():
	var path := _tow(Vector3(0, 500, 0), _straight(Vector3(8000, 500, 0)), _flat)
	expect(path.top_speed > 270.0 and path.seconds < 33.0, "slow: %s" % path)


func test_it_clears_a_ridge():
	for crest in [150.0, 700.0, 1300.0]:
		var ridge := func(point): return maxf(600.0 - 3.0 * absf(point.x - crest), 150.0)
		var from := Vector3(-100, 200, 0)
		var path := _tow(from, _straight(Vector3(1600, 300, 0)), ridge)
		expect(path.seconds < 12.0 and path.top_acceleration < 900.0, "rough: %s" % path)


func test_it_climbs_out_of_a_valley_1000_m_below():
	var hillside := func(point): return 900.0 * smoothstep(100.0, 1100.0, point.x)
	var path := _tow(Vector3.ZERO, _straight(Vector3(1500, 1000, 0)), hillside)
	expect(absf(path.seconds - 10.0) <= 0.5, "it took %f s" % path.seconds)


func test_it_meets_a_turning_target():
	var circling := func(time):
		var heading: float = time * 12.0 / 35.0
		return [Vector3(900, 700, 0) + Vector3(35, 0, 0).rotated(Vector3.UP, heading), heading]
	var path := _tow(Vector3(0, 500, 0), circling, _flat)
	expect(absf(path.seconds - 10.0) <= 0.5, "it took %f s" % path.seconds)


func test_it_crosses_the_real_terrain_from_anywhere():
	var terrain := Terrain.new()
	var dice := RandomNumberGenerator.new()
	dice.seed = 1
	var somewhere := func(height):
		var point := Vector3(dice.randf_range(-3000, 3000), 0, dice.randf_range(-3000, 3000))
		return point + Vector3.UP * (terrain.height_at(point) + height)
	for _trial in 12:
		_tow(somewhere.call(0.0), _straight(somewhere.call(500.0)), terrain.height_at)


func _flat(_point):
	return 0.0


func _straight(start: Vector3) -> Callable:
	return func(time): return [start + Vector3.FORWARD * 12.0 * time, 0.0]


## Flies a whole tow and checks what holds for every one. `target` gives [position, heading].
func _tow(from: Vector3, target: Callable, ground: Callable, clearance := 30.0) -> Dictionary:
	var tow := Tow.new(from, Vector3.ZERO, ground)
	var path := {seconds = 0.0, top_speed = 0.0, top_acceleration = 0.0, clearance = INF}
	path.highest = from.y
	var velocity := Vector3.ZERO
	var lowest := INF
	while not tow.has_arrived() and path.seconds < 60.0:
		path.seconds += FRAME_S
		var before := tow.position
		tow.step(target.call(path.seconds)[0], target.call(path.seconds)[1], FRAME_S)
		var change := (tow.position - before) / FRAME_S - velocity
		velocity += change
		path.get_or_add("first_speed", velocity.length())
		path.top_speed = maxf(path.top_speed, velocity.length())
		path.top_acceleration = maxf(path.top_acceleration, change.length() / FRAME_S)
		var height: float = tow.position.y - ground.call(tow.position)
		path.highest = maxf(path.highest, tow.position.y)
		lowest = minf(lowest, height)
		if path.seconds >= Tow.RAMP_S:
			path.clearance = minf(path.clearance, height)

	var pose: Array = target.call(path.seconds)
	var offset: Vector3 = (tow.position - pose[0]).rotated(Vector3.UP, -pose[1])
	var target_velocity: Vector3 = (pose[0] - target.call(path.seconds - FRAME_S)[0]) / FRAME_S
	expect(tow.has_arrived(), "it never arrives")
	expect(path.top_speed * 3.6 < 1001.0, "it flies at %f km/h" % (path.top_speed * 3.6))
	expect(lowest > -0.01 and path.clearance >= clearance, "too low: %f, %s" % [lowest, path])
	expect(absf(offset.length() - 60.0) < 0.5 and absf(offset.y) < 0.5, "it ends at %s" % offset)
	expect(offset.z > 40.0 and offset.x > 20.0, "not behind and beside: %s" % offset)
	expect(velocity.distance_to(target_velocity) < 1.0, "it arrives at %s m/s" % velocity)
	return path
