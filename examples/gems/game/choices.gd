class_name Choices
extends RefCounted
## What a player could make of one of their five. The rules have the last word.


## Each has `kind`, `grade`, `price`, the `parts` for the command `keep`, and `locked`, which are
## those parts that their owners have yet to grant. Keeping the gem as it is comes first. Towers
## are taken in the order of what their loss would cost, and those in `spared` last.
static func at(
	view: Dictionary, options: Dictionary, slot: int, cell: Vector2i, spared := []
) -> Array:
	var five: Dictionary = view.seats[slot].five
	var towers: Dictionary = view.boards[view.seats[slot].board].towers
	var gems := five.merged(towers)
	var is_locked := func(part: Vector2i) -> bool:
		return part in towers and not CoopRules.may_use(options, slot, towers[part])
	var worth := func(part: Vector2i) -> int:
		if part in five:
			return 0
		var is_contested: bool = (
			towers[part].get("asked_by", towers[part].get("granted_to", slot)) != slot
		)
		var hurdles := int(is_locked.call(part)) + int(is_contested) + 3 * (spared.find(part) + 1)
		return 1 + towers[part].polish + 10 * towers[part].grade + 100 * hurdles
	var others := gems.keys()
	others.erase(cell)
	others.sort_custom(func(a: Vector2i, b: Vector2i) -> bool: return worth.call(a) < worth.call(b))

	var choices := []
	for parts: Array in _sets_for(gems[cell], others, gems):
		var gem_at := func(part: Vector2i) -> Dictionary: return gems[part]
		var made := Catalog.combine(([cell] + parts).map(gem_at))
		if made:
			choices.append(made.merged({"parts": parts, "locked": parts.filter(is_locked)}))
	return choices


static func _sets_for(gem: Dictionary, others: Array, gems: Dictionary) -> Array[Array]:
	var is_equal := func(part: Vector2i) -> bool:
		return gems[part].kind == gem.kind and gems[part].grade == gem.grade
	var equals := others.filter(is_equal)
	var sets: Array[Array] = [[]]
	for count: int in [1, 3]:
		if equals.size() >= count:
			sets.append(equals.slice(0, count))
	for recipe: Dictionary in Catalog.RECIPES.values():
		var parts := []
		for kind: String in recipe.parts:
			var fits := func(part: Vector2i) -> bool:
				return gems[part].kind == kind and gems[part].grade >= recipe.parts[kind]
			if kind != gem.kind:
				parts += others.filter(fits).slice(0, 1)
		if gem.kind in recipe.parts and parts.size() == 2:
			sets.append(parts)
	return sets
