class_name Waves
extends RefCounted
## What each round sends. `speed` is in thousandths of a cell a tick, and `armour` in percent.

## Later waves are enraged.
const LAST_CALM := 50
const ENRAGE_PERCENT := 25
## Endless play has this technical limit, which keeps health within an int.
const LAST := 100
const BOSS_EVERY := 10
## Ticks between two enemies.
const SPACING := 21
const DRAWN: Array[String] = ["Crawlers", "Sprinters", "Ironbacks", "Wisps"]
## `health` is in percent of the round's, and `harm` is the lives that one costs at the castle.
const KINDS := {
	"Crawlers": {"count": 12, "health": 100, "speed": 150, "armour": 0, "harm": 1},
	"Sprinters": {"count": 12, "health": 65, "speed": 240, "armour": 0, "harm": 1},
	"Ironbacks": {"count": 10, "health": 100, "speed": 120, "armour": 35, "harm": 1},
	"Wisps": {"count": 8, "health": 60, "speed": 130, "armour": 0, "harm": 1},
	"Colossus": {"count": 1, "health": 600, "speed": 110, "armour": 10, "harm": 8},
}


## `pick` is a roll below the size of DRAWN, and `factor` multiplies the health and nothing else.
static func make(number: int, pick: int, factor: int) -> Dictionary:
	# Flyers ignore the maze, and one of the first towers may be unable to hit them.
	var kind := DRAWN[pick] if number > 3 else DRAWN[0]
	if number % BOSS_EVERY == 0:
		kind = "Colossus"
	var wave: Dictionary = KINDS[kind].duplicate()
	var enrage := maxi(number - LAST_CALM, 0)
	var calm := number - enrage
	var health: int = (3 + 2 * calm + calm * calm / 2 + calm * calm * calm / 4) * wave.health / 100
	for _step in enrage:
		health += health * ENRAGE_PERCENT / 100
	wave.health = health * factor
	wave.merge({"kind": kind, "flies": kind == "Wisps", "enrage": enrage})
	wave.bounty = (24 + 3 * calm) / wave.count
	return wave


## `scaling` is what `Difficulty.scaling` gives.
static func make_scaled(number: int, pick: int, scaling: Dictionary) -> Dictionary:
	var wave := make(number, pick, scaling.factor)
	wave.health = wave.health * scaling.health / 100
	wave.speed = wave.speed * scaling.speed / 100
	return wave
