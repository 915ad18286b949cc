class_name Difficulty
extends RefCounted
## How strong the enemies are. The option `difficulty` names a level, and in co-op `profile` says
## how they grow with the team. All figures are in percent.

const NORMAL := "normal"
## Enemy health.
const LEVELS := {"easy": 75, NORMAL: 100, "hard": 150}
## It multiplies health by the players, and changes nothing else.
const CLASSIC := "classic"
const STEEP := "steep"
## For one to four players.
const STEEP_HEALTH: Array[int] = [69, 291, 517, 781]
const STEEP_SPEED: Array[int] = [69, 101, 119, 142]


static func level_in(given: Dictionary) -> String:
	var level: Variant = given.get("difficulty")
	return level if level is String and level in LEVELS else NORMAL


static func profile_in(given: Dictionary) -> String:
	return STEEP if is_same(given.get("profile"), STEEP) else CLASSIC


## Health is multiplied by the whole `factor`, and then by `health`.
static func scaling(level: String, profile := CLASSIC, players := 1) -> Dictionary:
	if profile == CLASSIC:
		return {"factor": players, "health": LEVELS[level], "speed": 100}
	var health: int = STEEP_HEALTH[players - 1] * LEVELS[level] / 100
	return {"factor": 1, "health": health, "speed": STEEP_SPEED[players - 1]}


## Each level and profile has a leaderboard of its own. The usual ones add nothing to its name.
static func leaderboard(mode: String, level: String, profile := CLASSIC) -> String:
	var is_unusual := func(word: String) -> bool: return word not in [NORMAL, CLASSIC]
	return ", ".join([mode, level, profile].filter(is_unusual))
