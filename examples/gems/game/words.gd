class_name Words
extends RefCounted
## The sentences that the game makes of codes and numbers.

const REFUSALS := {
	"AUTHORITY_LOST": "That was lost with the host. Try again.",
	"BAD_CELL": "Nothing can stand on a checkpoint.",
	"TAKEN": "That cell is taken.",
	"BLOCKS_ROUTE": "That would block the route. Enemies must be able to get through.",
	"NO_GEMS_LEFT": "You have placed all five.",
	"GEMS_LEFT": "Place all five gems first.",
	"NOT_YOUR_GEM": "That is not one of your five.",
	"NOT_YOUR_TOWER": "That tower's owner has not agreed.",
	"NO_MATCH": "These gems don't go together.",
	"NO_TOWER": "That tower is gone.",
	"NO_STONE": "That stone is gone.",
	"NO_GOLD": "There is not enough gold.",
	"OVER_SHARE": "That is more than your share of the gold.",
	"PAUSED": "The match is paused.",
	"NOT_CASUAL": "A ranked match can't be paused.",
	"ASKED_LATELY": "You can ask for a pause once a minute.",
	"PRICE_CHANGED": "The price has changed. Nothing was spent.",
	"NOT_BUILDING": "The wave has begun.",
	"NOT_RESOLVED": "Keep one of your five first.",
	"ALREADY_ASKED": "Somebody has asked for that tower already.",
	"NO_REQUEST": "That request has ended.",
	"TOO_CHATTY": "Not so fast.",
	"OUT": "You are out of this match.",
}
const ZONE_ERRORS := {
	"BAD_CODE": "A code is four digits or more.",
	"NOT_INVITED": "You need a fresh invitation to this game. Ask a friend who is in it.",
	"PASSWORD_NEEDED": "This game has a password. Type it and join again.",
	"WRONG_PASSWORD": "That is not the password. Capital letters matter.",
	"BAD_ADDRESS": "Type the server like example.org or 192.168.1.5:8080.",
	"ZONE_NOT_FOUND": "No open game has this code. Use the same server as your friend.",
	"CONNECT_FAILED": "The server does not answer. Check the address and your network.",
	"VERSION_MISMATCH": "That is another version of the game, or another game.",
}
const SEARCH_ERRORS := {
	"NO_WORKER": "This server has no ranked matches right now.",
	"NO_PLAYER": "This server takes no guests.",
	"NO_OPPONENT": "Nobody else is looking for a duel. Try again later.",
}
const UNRANKED := {
	"no_tickets": "Not ranked: the players had no tickets.",
	"rules": "Not ranked: the match was paused.",
	"guests": "Not ranked: guests are ranked only in ranked duels.",
}


static func of_refusal(answer: Dictionary) -> String:
	return REFUSALS.get(answer.reason, "That didn't work (%s)." % answer.reason)


static func of_zone_error(code: String, text: String) -> String:
	return ZONE_ERRORS.get(code, sentence(text))


static func of_search_error(outcome: Dictionary) -> String:
	return SEARCH_ERRORS.get(outcome.error, of_zone_error(outcome.error, outcome.text))


## The addon's texts are written for logs.
static func sentence(text: String) -> String:
	return text.left(1).to_upper() + text.substr(1) + "."


static func count(number: int, noun: String) -> String:
	return "%d %s%s" % [number, noun, "" if number == 1 else "s"]


static func clock(seconds: float) -> String:
	return "%d:%02d" % [int(seconds) / 60, int(seconds) % 60]


static func mode(rules_name: String) -> String:
	return "Co-op" if rules_name == CoopRules.NAME else "Last Survivor"


static func leaderboard(rules_name: String, options: Dictionary) -> String:
	if rules_name == CoopRules.NAME:
		return CoopRules.leaderboard_in(options)
	return SurvivorRules.leaderboard_in(options)


static func times(percent: int) -> String:
	return "×" + String.num(percent / 100.0).trim_suffix(".0")


static func of_gem(gem: Dictionary) -> String:
	var kind: Dictionary = Catalog.KINDS[gem.kind]
	var seconds := float(kind.reload) / GemsRules.TICK_RATE
	var facts := ["%d damage every %.1f s" % [Catalog.strength(gem, "damage"), seconds]]
	facts.append("reach %.1f" % (float(kind.reach) / Maze.UNIT))
	if "splash" in kind:
		facts.append("splash")
	if "targets" in kind:
		facts.append("%d targets" % kind.targets)
	if "slow" in kind:
		facts.append("slows by %d%%" % kind.slow)
	if "poison" in kind:
		facts.append("poison %d a second" % Catalog.strength(gem, "poison"))
	if "air" in kind:
		facts.append("×%d against flyers" % (kind.air / 100) if kind.air else "can't hit flyers")
	if gem.get("polish", 0):
		facts.append("polish %d/%d" % [gem.polish, Catalog.MAX_POLISH])
	return " · ".join(facts)


static func of_origin(tower: Dictionary, feed: Feed) -> String:
	var parts := PackedStringArray()
	for part: Dictionary in tower.parts:
		var whose := "" if part.maker == tower.maker else " (%s's)" % feed.name_of(part.maker)
		parts.append(Catalog.name_of(part) + whose)
	var text := "Chosen automatically for %s" if tower.is_automatic else "Made by %s"
	text = text % feed.name_of(tower.maker) + " in round %d" % tower.round
	if parts.size() > 1:
		text += " from " + ", ".join(parts)
	return text + ". Owner: %s." % feed.name_of(tower.owner)


## With a `board`, it counts the enemies that are left there, including those yet to come.
static func of_wave(wave: Dictionary, board := {}) -> String:
	var facts := ["%d %s" % [wave.count, wave.kind], "%d health" % wave.health]
	if board:
		facts[0] = "%d of %s left" % [wave.count - board.spawned + board.enemies.size(), facts[0]]
	if wave.armour:
		facts.append("%d%% armour" % wave.armour)
	if wave.flies:
		facts.append("they fly over the maze")
	if wave.harm > 1:
		facts.append("costs %d lives" % wave.harm)
	return " · ".join(facts)


## How hard the match is.
static func of_profile(feed: Feed) -> String:
	if not feed.is_coop():
		return of_survivor(feed.options())
	var players := feed.players().size()
	var scaling := CoopRules.scaling_in(feed.options(), players)
	var text := "Enemy health " + times(scaling.factor * scaling.health)
	if scaling.speed != 100:
		text += " and speed " + times(scaling.speed)
	text += ", for %s at the start" % count(players, "player")
	return text + (" · shared control" if CoopRules.is_shared_in(feed.options()) else "")


## How hard co-op is for each size of team.
static func of_teams(options: Dictionary) -> String:
	var healths := []
	var speeds := []
	for players: int in range(1, 5):
		var scaling := CoopRules.scaling_in(options, players)
		healths.append(times(scaling.factor * scaling.health))
		speeds.append(times(scaling.speed))
	var text := "For 1 to 4 players, enemy health is " + ", ".join(healths)
	if Difficulty.profile_in(options) == Difficulty.STEEP:
		text += ", and speed " + ", ".join(speeds)
	return text + "."


static func of_survivor(options: Dictionary) -> String:
	var health := times(Difficulty.LEVELS[Difficulty.level_in(options)])
	var facts := [health, Waves.ENRAGE_PERCENT, Waves.LAST_CALM, Waves.LAST]
	return "Enemy health %s, and %d%% more each wave after %d. Wave %d ends in a draw." % facts


## A line for each player.
static func of_tally(tally: Array, feed: Feed) -> Array[String]:
	var lines: Array[String] = []
	for slot in tally.size():
		var own: Dictionary = tally[slot]
		var facts := [feed.name_of(slot), own.damage, count(own.kills, "kill"), own.spent]
		lines.append("%s: %d damage · %s · %d gold spent" % facts)
	return lines


## The state of a pause or of the request for one, or "".
static func of_pause(feed: Feed) -> String:
	var pause: Dictionary = feed.view().get("pause", {})
	if pause.is_empty() or (feed.replay == null and feed.result()):
		return ""
	var seconds := ceili(float(pause.left) / GemsRules.TICK_RATE)
	if pause.is_on:
		return "Paused for all." if pause.left == Pause.OPEN_ENDED else "Play in %d s." % seconds
	if feed.slot() in pause.votes:
		return "Waiting for all to agree to a pause · %d s" % seconds
	return "%s asks for a pause · %d s" % [feed.name_of(pause.votes[0]), seconds]


## What a player is doing.
static func of_seat(feed: Feed, slot: int) -> String:
	var seat: Dictionary = feed.view().seats[slot]
	var presence: String = feed.players()[slot].presence
	if seat.get("fell_at", SurvivorRules.ALIVE) != SurvivorRules.ALIVE:
		return "out in wave %d" % seat.fell_in_round
	if presence == "away" and feed.away_time_left(slot) < INF:
		return "away " + clock(ceilf(feed.away_time_left(slot)))
	if presence != "present":
		return "away" if presence == "away" else "gone · automatic"
	if feed.view().stage != "build":
		var is_theirs := func(tower: Dictionary) -> bool: return tower.owner == slot
		var towers: Array = feed.view().boards[seat.board].towers.values().filter(is_theirs)
		return "auto-built" if seat.is_automatic else count(towers.size(), "tower")
	if seat.is_resolved:
		return "ready" if seat.is_ready else "not ready"
	return "%d to place" % seat.unplaced if seat.unplaced else "choosing"


## What to do next, in one line.
static func advice(feed: Feed, shown_board: int, is_touch: bool, is_brief: bool) -> String:
	var press := "Tap" if is_touch else "Click"
	var seat := feed.seat()
	if seat.is_empty() or feed.view().boards[seat.board].lives == 0:
		return "You are watching." if seat.is_empty() else "You are out, and may watch."
	if feed.is_alive() and Pause.is_on(feed.view()):
		return REFUSALS.PAUSED
	if not feed.is_building():
		return "The match is over." if feed.result() else "The wave is running."
	if shown_board != seat.board:
		var way_back := "%s your card to build." % press
		return way_back if is_brief else "A rival's board, as it was. " + way_back
	if seat.unplaced and is_brief:
		return "%s a cell, and again to build." % press
	if seat.unplaced:
		var gem := Catalog.name_of(seat.next)
		return "%s a cell to select it, and again to place your %s." % [press, gem]
	if not seat.is_resolved and is_brief:
		return "Keep one. Stars can combine."
	if not seat.is_resolved:
		return "Pick one to keep; the rest turn to stone. A star can merge or craft."
	return "Waiting for the others." if seat.is_ready else "Spend gold if you like, then get ready."
