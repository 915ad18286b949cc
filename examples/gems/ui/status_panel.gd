class_name StatusPanel
extends PanelContainer
## The wave, the lives and the gold of the board that is shown, and how hard the match is.

var _feed: Feed
var _selection: Selection
var _title: Label
var _lives: Label
var _gold: Label
var _allowance: Label
var _enemy: TextureRect
var _wave: Label
var _profile: Label


func _init(feed: Feed, selection: Selection) -> void:
	_feed = feed
	_selection = selection
	var column := Look.column(self, 0)
	var top := Look.row(column)
	_title = Look.label(top, "", 26)
	Look.icon(top, "heart", 22.0)
	_lives = Look.caption(top, "", 26)
	_lives.custom_minimum_size.x = 34.0
	Look.icon(top, "coin", 22.0)
	_gold = Look.caption(top, "", 26, Look.ACCENT)
	_gold.custom_minimum_size.x = 34.0
	var wave := Look.row(column)
	_enemy = Look.icon(wave, "Crawlers", 20.0)
	_wave = Look.paragraph(wave, "", 15, Look.TEXT)
	_allowance = Look.caption(wave, "", 15, Look.ACCENT)
	_profile = Look.label(column, Words.of_profile(feed), 14, Look.MUTED)


func refresh() -> void:
	var view := _feed.view()
	var board: Dictionary = view.boards[_selection.board]
	_lives.text = str(board.lives)
	_gold.text = str(board.gold)
	_allowance.visible = "allowance" in _feed.seat()
	_allowance.text = "Your share: %d" % _feed.seat().get("allowance", 0)
	_enemy.texture = Art.texture(view.wave.kind)
	_wave.text = Words.of_wave(view.wave, board if view.stage != "build" and board.lives else {})
	_profile.visible = not Display.is_small
	if _feed.is_coop() and CoopRules.waves_in(_feed.options()) == Waves.LAST:
		_title.text = "Wave %d%s" % [view.round, " · enraged" if view.wave.enrage else ""]
	elif _feed.is_coop():
		_title.text = "Wave %d of %d" % [view.round, CoopRules.waves_in(_feed.options())]
	else:
		var about := "enraged" if view.wave.enrage else _feed.name_of(_selection.board)
		_title.text = "Wave %d · %s" % [view.round, about]
