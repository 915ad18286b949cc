class_name Flight
extends Node
## The game inside one zone: moves the player and the bots by the zone's clock, and publishes them.
##
## It draws nothing and reads no keys, so it also runs headless.

## The tow's target landed or left.
signal tow_lost

const LONGEST_STEP_S := 0.05
## After a longer freeze the wing goes on from where it was, rather than flying blind.
const LONGEST_CATCH_UP_S := 1.0

var air: Air
var player: Aviator
var colors: Dictionary
## The controls, as for `Glider.step`.
var stick := Vector2.ZERO
## The pilot that the player is being towed to, or "".
var tow_target := ""
## This flight so far.
var airtime := 0.0
var distance := 0.0
var highest := 0.0

var _bots: Bots
var _tow: Tow
var _time: float = NetZone.zone_time()
var _awaits_leader: bool = not NetZone.is_leader()


func _init(terrain: Terrain) -> void:
	air = Air.new(terrain, NetZone.zone)
	colors = Aviator.colors(NetZone.peers[NetZone.my_id].joinOrder, false)
	player = Aviator.new(air, "")
	player.go_to_launch()
	_bots = Bots.new(air)
	add_child(_bots)
	NetZone.set_launch_point(LaunchSite.RAMP)


func _process(_delta: float) -> void:
	# States are stamped with zone time, so they must move by it too.
	var now: float = NetZone.zone_time()
	_time = maxf(_time, now - LONGEST_CATCH_UP_S)
	var steps := ceili((now - _time) / LONGEST_STEP_S)
	var delta := (now - _time) / maxi(steps, 1)
	for _step in steps:
		_time += delta
		_step_player(delta)
		_bots.step(_time, delta)
	_time = now
	_join_flying_leader()
	var glider := player.glider
	NetPilots.set_local_state(
		glider.position, glider.rotation(), glider.velocity, glider.phase, Aviator.WING, colors
	)
	_bots.publish()


## Starts a tow to pilot `id`, if they are in the air.
func catch_up(id: String) -> void:
	if not Roster.can_be_joined(NetPilots.sample(id)):
		return
	var glider := player.glider
	if not Glider.is_airborne(glider.phase):
		_reset_log()
	glider.phase = "TOW"
	tow_target = id
	_tow = Tow.new(glider.position, glider.velocity, air.terrain.height_at)


## Drops the tow on the spot.
func cancel_tow() -> void:
	_release(Glider.TRIM_SPEED)


## Standing at launch is all it takes: the leader puts the player at the end of the queue.
func go_to_launch() -> void:
	_reset_log()
	player.go_to_launch()


func _step_player(delta: float) -> void:
	var glider := player.glider
	if glider.is_down():
		return
	if _tow:
		_step_tow(delta)
		return
	player.step(stick, _time, delta)
	if glider.phase == "FLY":
		airtime += delta
		distance += Vector2(glider.velocity.x, glider.velocity.z).length() * delta
		highest = maxf(highest, glider.position.y)


func _step_tow(delta: float) -> void:
	var target: Dictionary = NetPilots.sample(tow_target)
	if not Roster.can_be_joined(target):
		cancel_tow()
		tow_lost.emit()
		return
	_tow.step(target.pos, (target.rot as Quaternion).get_euler().y, delta)
	player.glider.carry(_tow.position, _tow.facing, delta)
	if _tow.has_arrived():
		_release((target.vel - air.flow(target.pos, _time)).length())


func _release(speed: float) -> void:
	player.glider.release(speed)
	tow_target = ""
	_tow = null


## A newcomer goes straight to the leader, if the first news of them is that they fly.
func _join_flying_leader() -> void:
	if not _awaits_leader:
		return
	var leader: Dictionary = NetPilots.sample(NetZone.leader_id)
	if leader.get("phase", "UNSPECIFIED") != "UNSPECIFIED" or not player.glider.is_waiting():
		_awaits_leader = false
		if player.glider.is_waiting():
			catch_up(NetZone.leader_id)


func _reset_log() -> void:
	airtime = 0.0
	distance = 0.0
	highest = 0.0
