class_name Catalog
extends RefCounted
## The gems, what they do as towers, and what they combine into. A gem is a `kind` and a `grade`.

const GRADES: Array[String] = ["Chipped", "Flawed", "Clear", "Flawless", "Perfect"]
## Damage and poison by grade, in percent.
const POWER: Array[int] = [100, 220, 480, 1050, 2300]
const MAX_POLISH := 5
const POLISH_PERCENT := 25
const POLISH_PRICE := 40

## The kinds that are drawn.
const DRAWN: Array[String] = ["Ruby", "Sapphire", "Emerald", "Topaz", "Diamond", "Amethyst"]
## `reload` is in ticks, `reach` and `splash` in thousandths of a cell, `poison` in damage a second,
## and `slow` and `air`, the damage against flyers, in percent.
const KINDS := {
	"Ruby": {"damage": 9, "reload": 30, "reach": 3600, "splash": 1600},
	"Sapphire": {"damage": 7, "reload": 27, "reach": 4200, "slow": 30},
	"Emerald": {"damage": 4, "reload": 27, "reach": 3800, "poison": 4},
	"Topaz": {"damage": 5, "reload": 24, "reach": 3800, "targets": 3},
	"Diamond": {"damage": 17, "reload": 30, "reach": 3600, "air": 0},
	"Amethyst": {"damage": 8, "reload": 27, "reach": 5500, "air": 300},
	"Moonstone": {"damage": 26, "reload": 27, "reach": 4500, "splash": 1600, "slow": 35},
	"Malachite": {"damage": 15, "reload": 18, "reach": 4800, "targets": 4},
	"Star Ruby": {"damage": 14, "reload": 10, "reach": 3000, "targets": 8},
	"Jade": {"damage": 45, "reload": 18, "reach": 5000, "poison": 50, "slow": 45},
	"Pink Diamond": {"damage": 520, "reload": 30, "reach": 5000, "splash": 1200},
}
## Each part is a kind and its lowest grade.
const RECIPES := {
	"Moonstone": {"price": 10, "parts": {"Sapphire": 0, "Diamond": 0, "Topaz": 0}},
	"Malachite": {"price": 10, "parts": {"Emerald": 0, "Amethyst": 0, "Topaz": 0}},
	"Star Ruby": {"price": 40, "parts": {"Ruby": 1, "Amethyst": 1, "Emerald": 0}},
	"Jade": {"price": 80, "parts": {"Emerald": 2, "Sapphire": 2, "Amethyst": 1}},
	"Pink Diamond": {"price": 200, "parts": {"Diamond": 3, "Ruby": 2, "Topaz": 2}},
}


## The grade for a roll from 0 to 99. Better ones come in later rounds.
static func grade_for(round_number: int, percentile: int) -> int:
	var luck := percentile + 6 * mini(round_number - 1, 45)
	return clampi((luck - 25) / 65, 0, GRADES.size() - 1)


static func name_of(gem: Dictionary) -> String:
	return gem.kind if gem.kind in RECIPES else "%s %s" % [GRADES[gem.grade], gem.kind]


## A gem's `damage` or `poison`, with its grade and its polish.
static func strength(gem: Dictionary, key: String) -> int:
	var polish: int = 100 + POLISH_PERCENT * gem.get("polish", 0)
	return KINDS[gem.kind].get(key, 0) * POWER[gem.grade] * polish / 10000


static func polish_price(tower: Dictionary) -> int:
	return POLISH_PRICE * (tower.polish + 1)


## What these gems become, as `kind`, `grade` and `price`, or {} if they don't go together. One
## stays what it is, two equal ones gain a grade and four gain two, and three may be a recipe.
static func combine(gems: Array) -> Dictionary:
	var first: Dictionary = gems[0]
	if gems.size() == 3:
		for kind: String in RECIPES:
			if _fits(gems, RECIPES[kind].parts):
				return {"kind": kind, "grade": 0, "price": RECIPES[kind].price}
		return {}
	var grade: int = first.grade + gems.size() / 2
	if gems.size() > 4 or grade >= GRADES.size():
		return {}
	for gem: Dictionary in gems:
		if gem.kind != first.kind or gem.grade != first.grade:
			return {}
	return {"kind": first.kind, "grade": grade, "price": 0}


static func _fits(gems: Array, parts: Dictionary) -> bool:
	var missing := parts.duplicate()
	for gem: Dictionary in gems:
		if gem.grade >= missing.get(gem.kind, 0):
			missing.erase(gem.kind)
	return missing.is_empty()
