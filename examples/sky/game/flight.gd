class_name Flight
extends Node
## The game inside one zone: moves the player and the bots by the zone's clock, and publishes them.
##
## It draws nothing and reads no keys, so it also runs headless.

## The tow's target landed or left.
signal tow_lost
signal colors_changed

const LONGEST_STEP_S := 0.05
## After a longer freeze the wing goes on from where it was, rather than flying blind.
const LONGEST_CATCH_UP_S := 1.0
## A tow's target that has moved this much further than its speed explains was put somewhere else.
const JUMP := 100.0

var air: Air
var player: Aviator
var bots: Bots
var colors: Dictionary
var turn := Turn.new()
## The controls, as for `Glider.step`.
var stick := Vector2.ZERO
## The pilot that the player is being towed to, or "".
var tow_target := ""
## This flight so far.
var airtime := 0.0
var distance := 0.0
var highest := 0.0

var _tow: Tow
var _target_was_at: Vector3
var _sail: int = NetZone.peers[NetZone.my_id].joinOrder - 1
var _time: float = NetZone.zone_time()
var _awaits_leader: bool = not NetZone.is_leader()


func _init(terrain: Terrain) -> void:
	air = Air.new(terrain, NetZone.zone)
	colors = Sails.colors(_sail)
	player = Aviator.new(air, "")
	player.go_to_launch()
	player.flew.connect(_log_step)
	bots = Bots.new(air)
	add_child(bots)
	NetZone.set_launch_point(LaunchSite.RAMP)
	NetPilots.pilot_appeared.connect(_keep_sail_apart.unbind(2))
	NetPilots.pilot_changed.connect(_keep_sail_apart.unbind(1))


func _process(_delta: float) -> void:
	# States are stamped with zone time, so they must move by it too.
	var now: float = NetZone.zone_time()
	_time = maxf(_time, now - LONGEST_CATCH_UP_S)
	var steps := ceili((now - _time) / LONGEST_STEP_S)
	var delta := (now - _time) / maxi(steps, 1)
	for _step in steps:
		_time += delta
		_step_player(delta)
		bots.step(_time, delta)
	_time = now
	_join_flying_leader()
	_follow_turn()
	var glider := player.glider
	NetPilots.set_local_state(
		glider.position, glider.rotation(), glider.velocity, glider.phase, Aviator.WING, colors
	)
	bots.publish()


## Starts a tow to pilot `id`, if they are in the air.
func catch_up(id: String) -> void:
	if not Roster.can_be_joined(NetPilots.sample(id)):
		return
	var glider := player.glider
	if not Glider.is_airborne(glider.phase):
		_reset_log()
	player.leave_line()
	glider.phase = "TOW"
	tow_target = id
	_target_was_at = NetPilots.sample(id).pos
	_tow = Tow.new(glider.position, glider.velocity, air.terrain.height_at)


## Drops the tow on the spot.
func cancel_tow() -> void:
	_release(Glider.TRIM_SPEED)


## Standing at launch is all it takes: the leader puts the player at the end of the queue.
func go_to_launch() -> void:
	_reset_log()
	player.go_to_launch()


## Drops any tow and empties the log, for a flight that begins in the air.
func begin_anew() -> void:
	cancel_tow()
	_reset_log()


## The colour of a pilot's wing, be it the player's. It is the stock colour for one who has left.
func color_of(id: String) -> Color:
	return Sails.color_of(colors if id == NetZone.my_id else NetPilots.sample(id).get("colors"))


func _step_player(delta: float) -> void:
	if _tow:
		_step_tow(delta)
	else:
		player.step(stick, _time, delta)


func _step_tow(delta: float) -> void:
	var target: Dictionary = NetPilots.sample(tow_target)
	if not Roster.can_be_joined(target):
		cancel_tow()
		tow_lost.emit()
		return
	if _target_was_at.distance_to(target.pos) > JUMP + target.vel.length() * LONGEST_CATCH_UP_S:
		# The path was planned for another distance, and over other ground.
		catch_up(tow_target)
	_target_was_at = target.pos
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


func _follow_turn() -> void:
	var queue := Array(NetZone.queue)
	var place := queue.find(NetZone.my_id) if player.glider.is_waiting() else -1
	turn.update(_time, place, not queue.slice(1).all(NetZone.is_away))


## The colours come round again in a zone that many have joined. Of two alike, the later changes.
func _keep_sail_apart() -> void:
	var own: Dictionary = NetZone.peers.get(NetZone.my_id, {})
	var worn: Array[Color] = []
	var worn_longer: Array[Color] = []
	for peer: Dictionary in NetZone.peers.values():
		if peer.id != NetZone.my_id:
			worn.append(color_of(peer.id))
			if peer.joinOrder < own.get("joinOrder", 0):
				worn_longer.append(worn[-1])
	if Sails.is_worn(_sail, worn_longer):
		_sail = Sails.first_free(_sail, worn)
		colors = Sails.colors(_sail)
		colors_changed.emit()


func _log_step(from: Vector3, to: Vector3, _at: float, delta: float) -> void:
	airtime += delta
	distance += Vector2(to.x - from.x, to.z - from.z).length()
	highest = maxf(highest, to.y)


func _reset_log() -> void:
	airtime = 0.0
	distance = 0.0
	highest = 0.0
