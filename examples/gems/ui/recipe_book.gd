class_name RecipeBook
extends Dialog
## Every kind of gem and every recipe.

signal closed


func _init() -> void:
	super(1080.0, 0.7)
	var halves := Look.halves(body)
	var gems := Look.column(halves)
	Look.label(gems, "Gems", 26, Look.ACCENT)
	for kind in Catalog.DRAWN:
		_add_entry(gems, kind, kind)
	var merging := "Grades: %s. Two equal gems merge into the next grade, and four skip one."
	Look.paragraph(gems, merging % ", ".join(Catalog.GRADES), 14)
	var recipes := Look.column(halves)
	recipes.size_flags_stretch_ratio = 1.35
	Look.label(recipes, "Recipes", 26, Look.ACCENT)
	for kind: String in Catalog.RECIPES:
		var recipe: Dictionary = Catalog.RECIPES[kind]
		var parts := Look.flow(_add_entry(recipes, kind, "%s · %d gold" % [kind, recipe.price]))
		parts.add_theme_constant_override("v_separation", 0)
		for part: String in recipe.parts:
			var row := Look.row(parts)
			row.size_flags_horizontal = SIZE_FILL
			Look.icon(row, part, 18.0)
			Look.caption(row, Catalog.name_of({"kind": part, "grade": recipe.parts[part]}), 14)
	var crafting := "One part is among your five; the others may be towers. Better grades count."
	Look.paragraph(recipes, crafting, 14)
	halves.move_child(recipes, 0)
	Look.tool(footer, "Close", closed.emit)


func _add_entry(parent: Control, kind: String, title: String) -> Control:
	var row := Look.row(parent)
	Look.icon(row, kind, 46.0)
	var column := Look.column(row, 0)
	Look.label(column, title, 17, Art.color_of(kind).lightened(0.3))
	Look.paragraph(column, Words.of_gem({"kind": kind, "grade": 0}), 14)
	return column
