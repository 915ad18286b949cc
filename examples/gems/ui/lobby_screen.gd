class_name LobbyScreen
extends Dialog
## The code, the mode and its options, and who is ready. Only the leader can change them.

## The player wants a place in a ranked lobby, and has none.
signal ticket_wanted

const LENGTHS: Array[int] = [10, 25, 50]
const ABOUT := {
	CoopRules.NAME: "1 to 4 players share one board, one castle and one purse.",
	SurvivorRules.NAME: "2 to 4 boards, the same gems. The last one alive wins.",
}

var _choices: Control
var _people: Control
var _public := CheckButton.new()
var _ranking: Label
var _ready_button: Button
var _watch_button: Button
var _status: Label
var _problem: Label
## What `_choices` shows. Building it anew for less would take the focus from its buttons.
var _shown := []
## The addon forgets it with each lobby, and every change of an option opens another.
var _only_watches := false


func _init() -> void:
	super(860.0)
	var halves := Look.halves(body)
	var left := Look.column(halves)
	if NetZone.is_invited_only:
		Look.heading(left, "Only invited friends can join", 26, Look.ACCENT)
	else:
		var also := " and the password" if NetZone.needs_password else ""
		Look.heading(left, "Tell your friends this code" + also, 16, Look.MUTED)
		Look.heading(left, NetZone.code, 60, Look.ACCENT)
	Look.target(left, InviteButton.new())
	_people = Look.column(left, 5)
	if NetLibrary.can_host and NetClient.server_version == "embedded":
		Look.add(left, InternetSwitch.new())
	_public.text = "List publicly"
	_public.visible = NetClient.server_version != "embedded" and not NetZone.is_invited_only
	_public.toggled.connect(func(is_on: bool) -> void: NetZone.set_public(is_on, Listing.title()))
	Look.target(left, _public)
	_choices = Look.column(halves)
	_choices.size_flags_stretch_ratio = 1.5
	_ranking = Look.heading(footer, "", 15)
	_status = Look.heading(footer, "", 15, Look.MUTED)
	_problem = Look.heading(footer, "", 15, Look.BAD)
	var buttons := Look.row(footer)
	Look.button(buttons, "Leave", NetZone.leave_zone)
	_watch_button = Look.button(buttons, "", _toggle_watching)
	_ready_button = Look.button(buttons, "", _toggle_ready, true)
	NetMatch.players_changed.connect(_refresh)
	NetMatch.phase_changed.connect(_refresh.unbind(1))
	NetMatch.match_error.connect(_on_match_error)
	NetZone.leader_changed.connect(_refresh.unbind(2))
	NetZone.lobby_changed.connect(_refresh)
	NetZone.peer_joined.connect(_refresh.unbind(1))
	NetZone.peer_left.connect(_refresh.unbind(1))
	_refresh()
	_problem.hide()


func _ready() -> void:
	Display.focus(_ready_button)


func _process(_delta: float) -> void:
	var text := "The match starts when all are ready."
	if _lacks_ticket():
		text = "This match is ranked, and your game has no ticket. Take part asks for one."
	elif NetMatch.lobby_time_left() < INF:
		var left := Words.clock(ceilf(NetMatch.lobby_time_left()))
		text += " In %s it starts anyway, and the rest watch." % left
	elif NetMatch.rules_name == SurvivorRules.NAME and NetMatch.players.size() < 2:
		text = "This mode needs a second player."
	_status.text = text


## Opens a lobby. A worker's is ranked if the game has a backend for tickets.
static func open(rules_name: String, options: Dictionary, on_worker: bool) -> void:
	var is_ranked := on_worker and Web.ticket_url() != ""
	NetMatch.open(rules_name, options.merged({"ranked": is_ranked}, true), on_worker, is_ranked)


static func open_default() -> void:
	open(CoopRules.NAME, {"waves": LENGTHS[1]}, Web.ticket_url() != "" and not NetZone.is_hosting())


func show_problem(text: String) -> void:
	_problem.text = text
	_problem.visible = text != ""


func _refresh() -> void:
	var is_open: bool = NetMatch.phase == "lobby"
	var shown := [is_open, NetZone.is_leader(), NetMatch.match_id]
	if shown != _shown:
		_shown = shown
		_list_choices(is_open)
		NetMatch.set_watching(_only_watches)
	_public.set_pressed_no_signal(NetZone.is_public)
	_public.disabled = not NetZone.is_leader()
	_ranking.visible = is_open
	_ranking.text = "Not ranked."
	_ranking.modulate = Look.ACCENT if NetMatch.needs_ticket else Look.MUTED
	if is_open and NetMatch.needs_ticket:
		var leaderboard := Words.leaderboard(NetMatch.rules_name, NetMatch.options)
		_ranking.text = "Ranked, on the leaderboard: %s." % leaderboard
	Look.clear(_people)
	for peer: Dictionary in NetZone.peers.values():
		_add_person(peer, is_open)
	var is_ready: bool = _player(NetZone.my_id).get("is_ready", false)
	_ready_button.text = "Not ready" if is_ready else "Ready"
	_ready_button.theme_type_variation = "" if is_ready else "Primary"
	_ready_button.disabled = not is_open
	_watch_button.text = "Just watch" if _player(NetZone.my_id) else "Take part"
	_watch_button.disabled = not is_open


func _add_person(peer: Dictionary, is_open: bool) -> void:
	var row := Look.row(Look.add(_people, PanelContainer.new()))
	row.get_parent().add_theme_stylebox_override("panel", Look.box(Look.NIGHT, 12.0, 6.0))
	Look.label(row, peer.name + (" (you)" if peer.id == NetZone.my_id else ""))
	if peer.id == NetZone.leader_id:
		Look.caption(row, "leader", 14, Look.MUTED)
	if _player(peer.id).get("is_ready", false):
		Look.caption(row, "ready", 16, Look.GOOD)
	elif is_open and _player(peer.id).is_empty():
		Look.caption(row, "watching", 14, Look.MUTED)
	if NetZone.is_public and NetZone.is_leader() and peer.id != NetZone.my_id:
		var kick: Callable = NetZone.kick.bind(peer.id, "the leader has removed you")
		Look.button(row, "Kick", kick).size_flags_horizontal = SIZE_FILL


func _list_choices(is_open: bool) -> void:
	Look.clear(_choices)
	if not is_open:
		if not NetZone.is_leader():
			Look.paragraph(_choices, "Waiting for the leader's lobby…")
		else:
			Look.paragraph(_choices, "No lobby is open. A friend who is away may bring one back.")
			var open_here := open.bind(CoopRules.NAME, {"waves": LENGTHS[1]}, false)
			Look.button(_choices, "Open a lobby", open_here)
		return
	_problem.hide()
	var options: Dictionary = NetMatch.options
	var modes := {"Co-op": CoopRules.NAME, "Last Survivor": SurvivorRules.NAME}
	_add_choice("Mode", modes, NetMatch.rules_name, "rules")
	Look.paragraph(_choices, ABOUT[NetMatch.rules_name])
	var levels := {}
	for level: String in Difficulty.LEVELS:
		levels[level.capitalize()] = level
	_add_choice("Difficulty", levels, Difficulty.level_in(options), "difficulty")
	if NetMatch.rules_name == CoopRules.NAME:
		_list_coop_choices(options)
	else:
		var limits := {"60 seconds": false, "Casual: no limit": true}
		_add_choice("Building", limits, SurvivorRules.is_casual_in(options), "casual")
		Look.paragraph(_choices, Words.of_survivor(options))
	if NetMatch.is_on_worker or (NetZone.is_leader() and not NetZone.is_hosting()):
		var venues := {"The leader": false, "The server": true}
		_add_choice("Judged by", venues, NetMatch.is_on_worker, "on_worker")


func _list_coop_choices(options: Dictionary) -> void:
	var profiles := {"Classic": Difficulty.CLASSIC, "Steep": Difficulty.STEEP}
	_add_choice("Profile", profiles, Difficulty.profile_in(options), "profile")
	Look.paragraph(_choices, Words.of_teams(options))
	var lengths := {}
	for waves in LENGTHS:
		lengths[str(waves)] = waves
	lengths.Endless = Waves.LAST
	_add_choice("Waves", lengths, CoopRules.waves_in(options), "waves")
	var control := {"Ask the owner": false, "Shared control": true}
	_add_choice("Towers", control, CoopRules.is_shared_in(options), "shared_control")
	var limits := {"No limit": false, "Equal shares": true}
	_add_choice("Spending", limits, CoopRules.has_shares_in(options), "equal_shares")


func _add_choice(title: String, values: Dictionary, current: Variant, key: String) -> void:
	var titled := Look.split(_choices)
	Look.caption(titled, title, 15, Look.MUTED).custom_minimum_size.x = 84.0
	var row := Look.row(titled)
	for text: String in values:
		var button := Look.button(row, text, _choose.bind(key, values[text]))
		if values[text] == current:
			button.button_mask = 0
			button.focus_mode = FOCUS_NONE
			button.theme_type_variation = "Chosen"
		button.disabled = not NetZone.is_leader()


## Options are fixed for a lobby, so another choice opens another, and all get ready anew.
func _choose(key: String, value: Variant) -> void:
	var wish := {"rules": NetMatch.rules_name, "on_worker": NetMatch.is_on_worker}
	var options: Dictionary = NetMatch.options.duplicate()
	(wish if key in wish else options)[key] = value
	open(wish.rules, options, wish.on_worker)


func _player(id: String) -> Dictionary:
	for player: Dictionary in NetMatch.players:
		if player.id == id and NetMatch.phase == "lobby":
			return player
	return {}


func _lacks_ticket() -> bool:
	var is_left_out := _player(NetZone.my_id).is_empty() and not _only_watches
	return NetMatch.phase == "lobby" and NetMatch.needs_ticket and is_left_out


func _toggle_ready() -> void:
	_only_watches = false
	NetMatch.set_ready(not _player(NetZone.my_id).get("is_ready", false))


func _toggle_watching() -> void:
	if _lacks_ticket():
		ticket_wanted.emit()
	_only_watches = not _player(NetZone.my_id).is_empty()
	NetMatch.set_watching(_only_watches)


func _on_match_error(_code: String, text: String) -> void:
	show_problem(Words.sentence(text))
