class_name ResultScreen
extends Dialog
## How the match has ended, and after one on a worker, the leaderboard.

signal replay_pressed
signal left
## After a rated match, the player wants another opponent.
signal search_pressed

const PLACES: Array[String] = ["1st", "2nd", "3rd", "4th"]

var _feed := Feed.new()
var _ranking: Control
var _replay: Button
var _again: Button
var _note: Label
var _problem := ""


func _init() -> void:
	super(900.0 if NetMatch.is_on_worker else 560.0, 0.6)
	var result := _feed.result()
	Look.heading(body, _title(), 44, Look.ACCENT)
	Look.heading(body, _subtitle(), 17, Look.MUTED)
	var halves := Look.halves(body)
	var table := Look.column(halves, 5)
	var slots := range(result.places.size())
	slots.sort_custom(func(a: int, b: int) -> bool: return result.places[a] < result.places[b])
	if slots:
		Look.table_row(
			table, ["", "This match", "Score" if _feed.is_coop() else "Wave"], Look.MUTED
		)
	for slot: int in slots:
		var place := "" if _feed.is_coop() else PLACES[result.places[slot] - 1]
		Look.table_row(
			table, [place, _feed.name_of(slot), result.scores[slot]], Art.PLAYER_COLORS[slot]
		)
	for line in Words.of_tally(_feed.view().get("report", {}).get("total", []), _feed):
		Look.paragraph(table, line, 14)
	_ranking = Look.column(halves, 5)
	_ranking.visible = NetMatch.is_on_worker
	Look.paragraph(_ranking, "Asking for the leaderboard…")
	_note = Look.heading(footer, "", 15, Look.MUTED)
	var buttons := Look.flow(footer)
	Look.button(buttons, "Leave", left.emit)
	_replay = Look.button(buttons, "Watch the replay", replay_pressed.emit)
	_replay.disabled = true
	_again = Look.button(buttons, "Play again", _play_again, true)
	NetMatch.match_error.connect(_on_match_error)


func _process(_delta: float) -> void:
	_again.visible = NetMatch.is_rated or NetZone.is_leader() or not NetZone.in_zone
	_note.text = _problem if _again.visible else "The leader can open the next match."
	_note.visible = _note.text != ""


func offer_replay() -> void:
	_replay.disabled = false


## `ranking` is what `Web.fetch_ranking` gives.
func show_ranking(ranking: Dictionary) -> void:
	Look.clear(_ranking)
	if ranking.is_empty():
		Look.paragraph(_ranking, "The server did not give its leaderboard.")
		return
	var record: Dictionary = ranking.record
	if NetMatch.is_rated and record.is_ranked:
		_show_ratings(record.players)
		return
	var title := "Leaderboard: %s, %s" % [record.mode, Words.count(record.team_size, "player")]
	Look.table_row(_ranking, ["", title, "Best" if _feed.is_coop() else "Wins"], Look.MUTED)
	var my_id: String = _feed.players()[_feed.slot()].player_id if _feed.slot() >= 0 else ""
	for entry: Dictionary in ranking.standings:
		var figure := (
			"%d" % entry.best_score if _feed.is_coop() else "%d of %d" % [entry.wins, entry.played]
		)
		var color := Look.ACCENT if entry.player_id == my_id else Look.TEXT
		Look.table_row(_ranking, ["%d." % entry.rank, entry.name, figure], color)
	if not record.is_ranked:
		Look.paragraph(_ranking, Words.UNRANKED.get(record.unranked_reason, "Not ranked."))


func _show_ratings(players: Array) -> void:
	Look.table_row(_ranking, ["", "Ratings", "Now"], Look.MUTED)
	for slot in players.size():
		var player: Dictionary = players[slot]
		var figure := "%d (%+d)" % [player.rating, player.rating_change]
		Look.table_row(_ranking, ["", player.name, figure], Art.PLAYER_COLORS[slot])


func _title() -> String:
	var result := _feed.result()
	if result.places.is_empty():
		return "No result"
	if _feed.is_coop():
		return {"victory": "Victory!", "defeat": "The castle has fallen"}.get(
			result.outcome, "Time is up"
		)
	var winner: int = result.places.find(1)
	if result.outcome != "victory":
		return "A draw"
	return "You win!" if winner == _feed.slot() else "%s wins" % _feed.name_of(winner)


func _subtitle() -> String:
	var result := _feed.result()
	var facts := [Words.mode(NetMatch.rules_name)]
	if "waves" in result:
		facts.append("%s held" % Words.count(result.waves, "wave"))
	if result.places.is_empty():
		facts.append(
			"the match was ended" if result.reason == "CANCELLED" else "it could not go on"
		)
	facts.append(Words.clock(float(result.tick) / GemsRules.TICK_RATE))
	return " · ".join(facts)


func _play_again() -> void:
	if NetMatch.is_rated:
		search_pressed.emit()
	elif NetZone.in_zone:
		LobbyScreen.open(NetMatch.rules_name, NetMatch.options, NetMatch.is_on_worker)
	else:
		NetMatch.play_offline(NetMatch.rules_name, NetMatch.options)


func _on_match_error(_code: String, text: String) -> void:
	_problem = Words.sentence(text)
