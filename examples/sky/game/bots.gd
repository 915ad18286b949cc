class_name Bots
extends Node
## Flies the zone's bots while this machine leads, from wherever the last leader left them.

## This machine flies other bots now, or none.
signal replaced

const NAMES: Array[String] = [
	"Swift", "Kestrel", "Stork", "Condor", "Buzzard", "Petrel", "Crane", "Osprey", "Raven", "Lark"
]
## How long a bot stays where it came down before it queues again.
const REST_S := 10.0


class Bot:
	extends Aviator
	var number: int
	var autopilot: Autopilot
	var rested := 0.0


var _air: Air
var _bots: Array[Bot] = []


func _init(air: Air) -> void:
	_air = air
	NetPilots.bots_inherited.connect(_on_bots_inherited)
	NetZone.leader_changed.connect(_on_leader_changed)


## How many bots the zone has.
static func count() -> int:
	return clampi(NetZone.zone.botsCount, 0, NAMES.size())


static func id_of(number: int) -> String:
	return "bot-%d" % (number + 1)


## The bot with this id, or null unless this machine flies it.
func find(id: String) -> Bot:
	for bot in _bots:
		if bot.id == id:
			return bot
	return null


func step(time: float, delta: float) -> void:
	for bot in _bots:
		bot.rested = bot.rested + delta if bot.glider.is_down() else 0.0
		if bot.rested > REST_S:
			bot.go_to_launch()
		bot.step(bot.autopilot.steer(bot.glider, time), time, delta)


func publish() -> void:
	for bot in _bots:
		var glider := bot.glider
		NetPilots.send_bot_state(
			bot.id,
			glider.position,
			glider.rotation(),
			glider.velocity,
			glider.phase,
			NAMES[bot.number],
			Aviator.WING,
			Sails.colors(bot.number + 4)
		)


func _on_leader_changed(_id: String, is_me: bool) -> void:
	if not is_me:
		_bots.clear()
		replaced.emit()


func _on_bots_inherited(inherited: Array) -> void:
	_bots.clear()
	for number in count():
		var bot := Bot.new(_air, id_of(number))
		bot.number = number
		bot.autopilot = Autopilot.new(_air)
		bot.glider.stand_at(LaunchSite.spot(NetZone.peers.size() + number))
		for sample: Dictionary in inherited:
			if sample.id == bot.id:
				bot.glider.take_over(sample, NetZone.zone_time())
		# The race that held it at the start may be over. If not, it takes hold again.
		if bot.glider.phase == "TOW":
			bot.glider.release(Glider.TRIM_SPEED)
		_bots.append(bot)
	replaced.emit()
