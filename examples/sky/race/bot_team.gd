class_name BotTeam
extends Node
## Gives each bot that has a slot in the race its `BotRacer`, for as long as this game flies it.

var _bots: Bots
var _course: Course


func _init(bots: Bots, course: Course) -> void:
	_bots = bots
	_course = course
	bots.replaced.connect(_enter_bots)
	_enter_bots()


## Takes them all out of the race, placed by the gates that they have.
func retire() -> void:
	for racer: BotRacer in get_children():
		racer.retire("too_slow")


func _enter_bots() -> void:
	for racer in get_children():
		remove_child(racer)
		racer.queue_free()
	var entrants := RaceRules.entrants(NetMatch.players)
	for slot in entrants.size():
		var bot := _bots.find(entrants[slot].id)
		if bot:
			add_child(BotRacer.new(bot, _course, slot))
