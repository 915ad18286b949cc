class_name CommandBar
extends VBoxContainer
## The quick messages, and the buttons for getting ready, for the recipes and for the menu.

signal commanded(command: String, args: Array)
signal recipes_pressed
signal menu_pressed
signal phrases_pressed

var _feed: Feed
var _phrases: Control
var _say_button: Button
var _ready_button: Button


func _init(feed: Feed) -> void:
	_feed = feed
	_phrases = Look.row(self)
	for phrase in GemsRules.PHRASES.size():
		var say := commanded.emit.bind("say", [phrase])
		Look.tool(_phrases, GemsRules.PHRASES[phrase], say).add_theme_font_size_override(
			"font_size", 14
		)
	var row := Look.row(self)
	Look.tool(row, "Menu", menu_pressed.emit).size_flags_horizontal = SIZE_FILL
	Look.tool(row, "Recipes", recipes_pressed.emit).size_flags_horizontal = SIZE_FILL
	_say_button = Look.tool(row, "Say", phrases_pressed.emit)
	_say_button.size_flags_horizontal = SIZE_FILL
	_ready_button = Look.tool(row, "", toggle_ready, true)


func refresh() -> void:
	var view := _feed.view()
	var counts := func(seat: Dictionary) -> bool:
		return view.boards[seat.board].lives > 0 and not seat.is_gone
	var seats: Array = view.seats.filter(counts)
	var ready_seats := seats.filter(func(seat: Dictionary) -> bool: return seat.is_ready)
	var is_ready: bool = _feed.seat().get("is_ready", false)
	var has_listeners: bool = _feed.slot() >= 0 and view.seats.size() > 1
	_phrases.visible = has_listeners and not Display.is_small
	_say_button.visible = has_listeners and Display.is_small
	_ready_button.disabled = not (_feed.is_building() and _feed.seat().is_resolved)
	var variation := &"" if is_ready else &"Primary"
	if _ready_button.theme_type_variation != variation:
		_ready_button.theme_type_variation = variation
	var text := "Ready %d/%d" % [ready_seats.size(), seats.size()]
	if view.stage != "build" or _feed.result():
		text = "Wave %d" % view.round
	elif _feed.seconds_left() >= 0:
		text += (" · %d s" if Display.is_small else " · wave in %d s") % _feed.seconds_left()
	_ready_button.text = text


func toggle_ready() -> void:
	if _feed.is_building():
		commanded.emit("ready", [not _feed.seat().is_ready])
