class_name BotRacer
extends Racer
## A bot's part in one race, in the leader's game. A new leader goes on from the judge's view.

## The range of the forward stick that a bot allows itself. A person who flies well is faster.
const SLOWEST_PACE := 0.45
const FASTEST_PACE := 0.85

var _bot: Bots.Bot
var _slot: int


func _init(bot: Bots.Bot, course: Course, slot: int) -> void:
	super(bot, course)
	_bot = bot
	_slot = slot
	# Each race has another favourite, and every leader draws the same one.
	var dice := RandomNumberGenerator.new()
	dice.seed = hash([NetMatch.match_id, slot])
	bot.autopilot.pace = dice.randf_range(SLOWEST_PACE, FASTEST_PACE)


func _process(_delta: float) -> void:
	RaceRules.bot_reports.erase(_slot)
	var row := _row_of(_slot)
	if row.is_empty():
		return
	# The gates from before this game led. A takeover may undo the last, which then goes again.
	while times.size() < row.gates:
		_pass_gate(NetMatch.view.start_at + row.time / 1000.0)
	if row.status != "racing":
		retire(row.status)
	else:
		if NetMatch.view.start_at > 0.0 and status == "racing":
			_watch(row)
		var report := _next_report(row)
		if report:
			RaceRules.bot_reports[_slot] = report
	_set_route()


func _exit_tree() -> void:
	super()
	RaceRules.bot_reports.erase(_slot)
	_bot.autopilot.route.clear()


func _watch(row: Dictionary) -> void:
	if _is_on_course:
		_retire_if_down_or_late()
	elif row.gates > 0 or _has_started():
		_is_on_course = true
		# The last leader may have flown it through a gate and had no time to say so.
		_on_flew(_course.points[row.gates], _bot.glider.position, NetZone.zone_time(), 0.0)
	else:
		_line_up(_slot)


## Whether an earlier leader has let it go from the start.
func _has_started() -> bool:
	var seconds: float = NetZone.zone_time() - NetMatch.view.start_at
	var start := _course.start_of(_slot, NetMatch.players.size())
	var is_in_reach := start.distance_to(_bot.glider.position) < seconds * RaceRules.TOP_SPEED
	return _bot.glider.phase == "FLY" and is_in_reach


func _set_route() -> void:
	var is_racing := _is_on_course and status == "racing"
	_bot.autopilot.route.assign(_course.points.slice(times.size() + 1) if is_racing else [])
