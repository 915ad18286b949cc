extends Node
## Writes down what one pilot sees, a line per figure: a kind, a time, then numbers.

const BOT_PERIOD_S := 0.1
const PROBE := Vector3(0.0, 700.0, -800.0)

var _air: Air
var _file: FileAccess
var _second := 0
var _bots_at := 0.0


func _init(air: Air, path: String) -> void:
	_air = air
	_file = FileAccess.open(path, FileAccess.WRITE)


func _process(_delta: float) -> void:
	var wall := Time.get_unix_time_from_system()
	var time: float = NetZone.zone_time()
	# A frame that was preempted between the two clocks would measure the scheduler.
	if Time.get_unix_time_from_system() - wall > 0.0002 or not NetZone.has_clock:
		return
	if time - _bots_at >= BOT_PERIOD_S:
		_bots_at = time
		_record_bots()
	if int(time) > _second:
		_second = int(time)
		_record_second(wall - time)
		_file.flush()


func _record_bots() -> void:
	for id in NetPilots.get_pilot_ids():
		var pilot: Dictionary = NetPilots.sample(id)
		if pilot.is_bot:
			_write(id, pilot.t, [pilot.pos.x, pilot.pos.y, pilot.pos.z])


func _record_second(opened_at: float) -> void:
	var stats: Dictionary = NetClient.get_stats()
	_write("opened_at", _second, [opened_at])
	_write("sky", _second, [_fingerprint(_second)])
	_write("round_trip", _second, [stats.round_trip_ms])
	_write("bytes", _second, [stats.bytes_in, stats.bytes_out])
	for id in NetPilots.get_pilot_ids():
		var pilot: Dictionary = NetPilots.sample(id)
		if not pilot.is_bot and not pilot.away:
			_write("delay", _second, [1000.0 * (NetZone.zone_time() - pilot.t)])


## A sum over every cloud's place and strength, and the air's motion at one point.
func _fingerprint(time: float) -> float:
	var sum := _air.flow(PROBE, time).dot(Vector3(1.0, 2.0, 3.0))
	for row in Air.CELLS:
		for column in Air.CELLS:
			var thermal := _air.thermal(Vector2i(column, row), time)
			sum += thermal.lift + thermal.top.dot(Vector3(1.0, 2.0, 3.0))
	return sum


func _write(kind: String, time: float, numbers: Array) -> void:
	_file.store_line("%s %f %s" % [kind, time, " ".join(numbers.map(func(n): return "%f" % n))])
