class_name StatusPanel
extends PanelContainer
## The wave, the lives and the gold of the board that is shown, and how hard the match is.

var _feed: Feed
var _selection: Selection
var _title: Label
var _lives: Label
var _gold: Label
var _enemy: TextureRect
var _wave: Label
var _profile: Label


func _init(feed: Feed, selection: Selection) -> void:
	_feed = feed
	_selection = selection
	var column := Look.column(self, 2)
	var top := Look.row(column)
	_title = Look.label(top, "", 26)
	Look.icon(top, "heart", 26.0)
	_lives = Look.caption(top, "", 26)
	_lives.custom_minimum_size.x = 46.0
	Look.icon(top, "coin", 26.0)
	_gold = Look.caption(top, "", 26, Look.ACCENT)
	_gold.custom_minimum_size.x = 46.0
	var wave := Look.row(column)
	_enemy = Look.icon(wave, "Crawlers", 24.0)
	_wave = Look.label(wave, "")
	_profile = Look.label(column, "", 14, Look.MUTED)


func refresh() -> void:
	var view := _feed.view()
	_title.text = "Wave %d" % view.round
	_lives.text = str(view.boards[_selection.board].lives)
	_gold.text = str(view.boards[_selection.board].gold)
	_enemy.texture = Art.texture(view.wave.kind)
	_wave.text = Words.of_wave(view.wave)
	if _feed.is_coop():
		_title.text += " of %d" % CoopRules.waves_in(_feed.options())
		_profile.text = Words.of_health(view.health_factor)
		_profile.text += " · shared control" if CoopRules.is_shared_in(_feed.options()) else ""
	else:
		_title.text += " · enraged" if view.wave.enrage else " · " + _feed.name_of(_selection.board)
		_profile.text = Words.of_enrage()
