class_name RaceBanner
extends VBoxContainer
## The large words of a race: the countdown, and how it has ended for the player.

const GO_S := 1.5
const NEWS_S := 6.0

var _race: Race
var _headline: Label
var _detail: Label
var _status := "racing"
var _status_at := -INF


func _init(race: Race) -> void:
	_race = race
	mouse_filter = MOUSE_FILTER_IGNORE
	add_theme_constant_override("separation", 0)
	_headline = Look.centered(self, "", 60, Look.ACCENT)
	_detail = Look.centered(self, "", 21)
	for label: Label in [_headline, _detail]:
		label.add_theme_constant_override("outline_size", 7)
		label.add_theme_color_override("font_outline_color", Look.NIGHT)


func _process(_delta: float) -> void:
	var now: float = NetZone.zone_time()
	var status := _race.racer.status if _race.racer else "racing"
	if status != _status:
		_status = status
		_status_at = now
	_say("", "")
	if _race.is_racing():
		_count_down(_race.clock())
	elif _race.course == null and now < _race.ended_at + NEWS_S:
		_announce(_race.result.standings)
	elif _race.racer and now < _status_at + NEWS_S:
		if status != "finished":
			_say("", tr("You are out of the race."))
		elif _race.racer.times:
			var seconds: float = _race.racer.times[-1] - NetMatch.view.get("start_at", 0.0)
			_say(tr("Finish"), Look.race_time(roundi(seconds * 1000.0)))


func _count_down(seconds: float) -> void:
	if seconds == -INF:
		_say("", tr("Get ready…"))
	elif seconds < 0.0:
		_say(str(ceili(-seconds)), tr("Fly through the rings. W is faster, but costs height."))
	elif seconds < GO_S:
		_say(tr("Go!"), "")


func _announce(standings: Array) -> void:
	var first: Dictionary = standings[0]
	var is_own_win := func(row: Dictionary) -> bool:
		return row.place == 1 and row.id == NetZone.my_id
	if first.status != "finished":
		_say("", tr("Nobody has finished the race."))
	elif standings.any(is_own_win):
		_say(tr("You win!"), Look.race_time(first.time))
	else:
		_say("", tr("%s wins in %s.") % [Roster.name_of(first), Look.race_time(first.time)])


func _say(headline: String, detail: String) -> void:
	_headline.text = headline
	_detail.text = detail
