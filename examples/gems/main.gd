class_name Main
extends Control
## Shows the screen that fits the zone and the match, and fetches what belongs to a result.

## The replay has come, or can't, and so has the leaderboard if there is one.
signal wrapped_up

## The one screen: the menu, the ladder, the lobby, the match or a replay.
var screen: Control
## Of the match that has ended last.
var replay_file := PackedByteArray()
var ranking := {}

var _backdrop := Backdrop.new()
var _web := Web.new()
var _result: ResultScreen
var _replay: NetReplay
## Tells whether `screen` is still the right one.
var _key := ""
## The offline match whose result the player has put away.
var _dismissed: String = NetMatch.match_id
## The match that `replay_file` and `ranking` are complete for.
var _wrapped_up := ""
var _zone_error := ""
## Whether this game has asked for a new zone. One that comes back alone may find its match there.
var _is_founder := false
## Whether the ladder stands in for the menu and the lobby.
var _is_ranked := false


func _ready() -> void:
	add_child(_backdrop)
	add_child(_web)
	if NetMatch.is_worker:
		_backdrop.hide()
		return
	# The menu says it, where a dialog would stop the game.
	NetLibrary.show_alert = false
	process_mode = PROCESS_MODE_ALWAYS
	auto_translate_mode = AUTO_TRANSLATE_MODE_DISABLED
	add_child(Display.new())
	add_child(Listing.new())
	var themes := {false: Look.theme(false), true: Look.theme(true)}
	Display.follow(self, func() -> void: theme = themes[Display.is_small])
	NetZone.zone_entered.connect(_on_zone_entered.unbind(1))
	NetZone.zone_error.connect(_on_zone_error)
	NetZone.zone_left.connect(_refresh)
	NetMatch.phase_changed.connect(_refresh.unbind(1))
	NetMatch.view_changed.connect(_refresh)
	NetMatch.finished.connect(_on_finished.unbind(1))
	NetZone.page_invitation_changed.connect(_accept)
	_refresh()
	_accept(NetZone.page_invitation)


## Joins the zone of a link, whatever the player was doing. After a reload that is their last zone.
func _accept(invitation: String) -> void:
	if invitation.is_empty() or invitation == NetZone.invitation:
		return
	if not NetZone.in_zone and NetMatch.phase == "running":
		NetMatch.abort()
	_replay = null
	_is_ranked = false
	NetMatch.cancel_search()
	_leave()
	# A zone's match ends only in the frame after the zone is left.
	while screen is not MenuScreen:
		await get_tree().process_frame
	(screen as MenuScreen).accept(invitation)


func _refresh() -> void:
	var key := "lobby" if NetZone.in_zone else "menu"
	if _replay:
		key = "replay"
	elif NetMatch.view and NetMatch.match_id != _dismissed:
		key = NetMatch.match_id
	elif _is_ranked:
		key = "ranked"
	if key != _key:
		_key = key
		_show(key)
	if screen is MatchScreen and not _replay and NetMatch.result and _result == null:
		_show_result()


func _show(key: String) -> void:
	if screen:
		remove_child(screen)
		screen.queue_free()
	_result = null
	match key:
		"menu":
			var menu := MenuScreen.new()
			menu.replay_chosen.connect(_watch)
			menu.entering.connect(func(is_new: bool) -> void: _is_founder = is_new)
			menu.ranked_chosen.connect(_set_ranked.bind(true))
			screen = menu
		"ranked":
			var ranked := RankedScreen.new()
			ranked.closed.connect(_set_ranked.bind(false))
			screen = ranked
		"lobby":
			var lobby := LobbyScreen.new()
			lobby.ticket_wanted.connect(_ask_for_ticket)
			screen = lobby
		_:
			var match_screen := MatchScreen.new(Feed.new(_replay))
			match_screen.closed.connect(_stop_watching)
			screen = match_screen
	_backdrop.visible = screen is not MatchScreen
	add_child(screen)
	if screen is MenuScreen and (_zone_error or NetLibrary.problem):
		(screen as MenuScreen).show_problem(_zone_error)
		_zone_error = ""


func _show_result() -> void:
	_result = ResultScreen.new()
	_result.replay_pressed.connect(func() -> void: _watch(replay_file))
	_result.left.connect(_leave)
	_result.search_pressed.connect(_search_again)
	screen.add_child(_result)
	_complete_result()


func _complete_result() -> void:
	if _result and _wrapped_up == NetMatch.match_id:
		_result.show_ranking(ranking)
		if replay_file:
			_result.offer_replay()


func _watch(file: PackedByteArray) -> void:
	var replay: NetReplay = NetMatch.open_replay(file)
	if replay.ok:
		_replay = replay
		_refresh()
	elif screen is MenuScreen:
		(screen as MenuScreen).show_problem("That replay can't be shown: %s." % replay.text)


func _stop_watching() -> void:
	_replay = null
	_refresh()


func _leave() -> void:
	_dismissed = "" if NetZone.in_zone else NetMatch.match_id
	NetZone.leave_zone()
	_refresh()


func _set_ranked(is_ranked: bool) -> void:
	_is_ranked = is_ranked
	_zone_error = ""
	_refresh()


func _search_again() -> void:
	_is_ranked = true
	_leave()
	while screen is not RankedScreen:
		await get_tree().process_frame
	(screen as RankedScreen).toggle_search()


func _on_zone_entered() -> void:
	_refresh()
	if _is_founder:
		_is_founder = false
		LobbyScreen.open_default()
	if Web.ticket_url() and not _is_ranked:
		_ask_for_ticket()


func _ask_for_ticket() -> void:
	var problem := "This game was started without --tickets, so it has no backend to ask."
	if Web.ticket_url():
		var has_come := await _web.show_ticket(NetZone.peers[NetZone.my_id].name)
		problem = "" if has_come else "The backend gave no ticket."
	if screen is LobbyScreen:
		(screen as LobbyScreen).show_problem(problem)


func _on_zone_error(code: String, text: String) -> void:
	_zone_error = Words.of_zone_error(code, text) if screen is not MenuScreen else ""


func _on_finished() -> void:
	_refresh()
	if NetMatch.view.is_empty():
		return
	var id: String = NetMatch.match_id
	var mode := Words.mode(NetMatch.rules_name)
	var is_on_worker: bool = NetMatch.is_on_worker
	replay_file = (await NetMatch.get_replay()).replay
	if replay_file:
		Shelf.add(replay_file, mode)
	ranking = await _web.fetch_ranking(id) if is_on_worker else {}
	_wrapped_up = id
	_complete_result()
	wrapped_up.emit()
