class_name Glider
extends RefCounted
## One pilot and wing, on foot and in the air. It knows nothing of the network.

enum Outcome { LANDED, CRASHED, FAILED_LAUNCH }

const WALK_SPEED := 4.0
const RUN_ACCELERATION := 2.4
const LIFT_OFF_SPEED := 7.5
const SLOW_SPEED := 8.5
const TRIM_SPEED := 12.0
const FAST_SPEED := 24.0
const MAX_BANK := deg_to_rad(42.0)
const GRAVITY := 9.81
## Touching down faster than this, into the slope or along it, is a crash (m/s).
const SAFE_IMPACT := 4.5
const SAFE_AIRSPEED := 16.0
const WORLD_RADIUS := Terrain.HALF_SIZE - 700.0

## A PilotPhase without its prefix, as NetPilots takes and gives it.
var phase := "STAND"
var position := Vector3.ZERO
var velocity := Vector3.ZERO
## Radians: heading counter-clockwise from north, bank to the left, pitch up.
var heading := 0.0
var bank := 0.0
var pitch := 0.0
var airspeed := 0.0
## How the last flight ended, once `is_down()`.
var outcome := Outcome.LANDED

var _air: Air
var _terrain: Terrain


func _init(air: Air) -> void:
	_air = air
	_terrain = air.terrain


static func is_airborne(pilot_phase: String) -> bool:
	return pilot_phase in ["FLY", "TOW"]


## How fast a level wing sinks through the air at this airspeed, in m/s.
static func sink_at(speed: float) -> float:
	return 0.9 + 0.012 * pow(speed - 10.0, 2.0)


func is_waiting() -> bool:
	return phase in ["STAND", "WALK"]


func is_down() -> bool:
	return phase in ["LANDED", "CRASHED"]


func is_on_ramp() -> bool:
	return phase == "STAND" and position.distance_to(_terrain.ground_under(LaunchSite.RAMP)) < 0.1


func rotation() -> Quaternion:
	return Quaternion.from_euler(Vector3(pitch, heading, bank))


func forward() -> Vector3:
	return Vector3.FORWARD.rotated(Vector3.UP, heading)


func height_above_ground() -> float:
	return position.y - _terrain.height_at(position)


func stand_at(spot: Vector3) -> void:
	_stop("STAND")
	position = _terrain.ground_under(spot)
	heading = 0.0


## Goes on from a pose that another machine was flying: a `NetPilots.sample`.
func take_over(sample: Dictionary, time: float) -> void:
	var angles := (sample.rot as Quaternion).get_euler()
	phase = sample.phase
	position = sample.pos
	velocity = sample.vel
	pitch = angles.x
	heading = angles.y
	bank = angles.z
	var through_air := velocity - _air.flow(position, time)
	airspeed = velocity.length() if phase == "RUN" else maxf(through_air.length(), SLOW_SPEED)


func walk_to(spot: Vector3, delta: float) -> void:
	var goal := _terrain.ground_under(spot)
	var next := _terrain.ground_under(position.move_toward(goal, WALK_SPEED * delta))
	velocity = (next - position) / delta
	phase = "STAND" if next.is_equal_approx(position) else "WALK"
	position = next


func start_run() -> void:
	phase = "RUN"


## Runs or flies for `delta` seconds. `stick.x` banks right and `stick.y` speeds up, from -1 to 1.
func step(stick: Vector2, time: float, delta: float) -> void:
	if phase == "RUN":
		_run(stick.y > 0.0, delta)
	elif phase == "FLY":
		_fly(stick, time, delta)


## Moves as a tow pulls, turning to `facing` and levelling the wing.
func carry(to: Vector3, facing: float, delta: float) -> void:
	var easing := 1.0 - exp(-2.5 * delta)
	phase = "TOW"
	velocity = (to - position) / delta
	position = to
	heading = lerp_angle(heading, facing, easing)
	bank = lerpf(bank, 0.0, easing)
	pitch = lerpf(pitch, 0.0, easing)


## Is held level at `point`, as if it flew towards `facing` at its trim speed.
func hold_at(point: Vector3, facing: float) -> void:
	_stop("TOW")
	position = point
	heading = facing
	airspeed = TRIM_SPEED
	velocity = forward() * airspeed


## Lets go of the tow and flies on at `speed` through the air.
func release(speed: float) -> void:
	phase = "FLY"
	airspeed = clampf(speed, SLOW_SPEED, FAST_SPEED)


func _run(keeps_running: bool, delta: float) -> void:
	if not keeps_running:
		outcome = Outcome.FAILED_LAUNCH
		_stop("CRASHED")
		return
	airspeed += RUN_ACCELERATION * delta
	var next := _terrain.ground_under(position + forward() * airspeed * delta)
	velocity = (next - position) / delta
	position = next
	if airspeed >= LIFT_OFF_SPEED:
		release(airspeed + 2.0)
		position.y += 0.1


func _fly(stick: Vector2, time: float, delta: float) -> void:
	var roll := stick.x
	if Vector2(position.x, position.z).length() > WORLD_RADIUS:
		roll = roll_towards(Vector3.ZERO)
	bank = lerpf(bank, -roll * MAX_BANK, 1.0 - exp(-1.8 * delta))
	var wanted := lerpf(TRIM_SPEED, FAST_SPEED if stick.y > 0.0 else SLOW_SPEED, absf(stick.y))
	# A wing just off the ramp gathers speed gently, so holding the run key never dives it in.
	var eagerness := clampf(height_above_ground() / 25.0, 0.1, 1.0)
	var acceleration := clampf((wanted - airspeed) * 0.6, -2.0, 2.0 * eagerness)
	airspeed += acceleration * delta
	heading += GRAVITY * tan(bank) / airspeed * delta
	var sink := sink_at(airspeed) / cos(bank)
	# Speed is bought with height, and gives it back.
	sink += 0.7 * airspeed * acceleration / GRAVITY
	pitch = lerpf(pitch, 0.2 - atan2(sink, airspeed), 1.0 - exp(-3.0 * delta))
	velocity = forward() * airspeed + Vector3.DOWN * sink + _air.flow(position, time)
	position += velocity * delta
	if height_above_ground() <= 0.0:
		_touch_down()


## The sideways stick that turns the nose to `point`.
func roll_towards(point: Vector3) -> float:
	var bearing := atan2(position.x - point.x, position.z - point.z)
	return clampf(-1.3 * angle_difference(heading, bearing), -1.0, 1.0)


func _touch_down() -> void:
	var impact := velocity.dot(_terrain.slope_at(position)) - velocity.y
	position = _terrain.ground_under(position)
	var on_land := position.y > Terrain.LAKE_HEIGHT
	var gentle := on_land and impact < SAFE_IMPACT and airspeed < SAFE_AIRSPEED
	outcome = Outcome.LANDED if gentle else Outcome.CRASHED
	_stop("LANDED" if gentle else "CRASHED")


func _stop(new_phase: String) -> void:
	phase = new_phase
	velocity = Vector3.ZERO
	airspeed = 0.0
	bank = 0.35 if phase == "CRASHED" else 0.0
	pitch = -0.8 if phase == "CRASHED" else 0.12
