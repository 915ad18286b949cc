class_name PhraseList
extends PanelContainer
## Which number key sends which quick message. The keys also work while it is hidden.


func _init() -> void:
	visible = false
	var column := Look.card(self, 0.7, 14.0)
	column.add_theme_constant_override("separation", 2)
	for number in Calls.PHRASES.size():
		var row := Look.row(column)
		Look.label(row, str(number + 1), 17, Look.ACCENT)
		Look.label(row, tr(Calls.PHRASES[number]), 17)
