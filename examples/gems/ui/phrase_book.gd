class_name PhraseBook
extends Dialog
## The quick messages, on a display that has no room to show them all the time.

signal said(phrase: int)
signal closed


func _init() -> void:
	super(340.0, 0.7)
	var row: Control
	for phrase in GemsRules.PHRASES.size():
		if phrase % 2 == 0:
			row = Look.row(body)
		Look.tool(row, GemsRules.PHRASES[phrase], _say.bind(phrase))
	Look.tool(footer, "Close", closed.emit)


func _say(phrase: int) -> void:
	said.emit(phrase)
	closed.emit()
