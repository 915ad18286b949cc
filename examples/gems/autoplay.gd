extends Node
## Lets a `Bot` play one match behind the game's own screens, and prints how it goes.
##
## Besides the game's `--name`, `--server` and `--tickets` it takes `--join=CODE`, or else creates a
## zone for `--mode=coop` or `survivor`. All take `--players`, for whom they wait, and `--waves`. In
## Last Survivor the bots surrender one by one during that wave. It keeps to loopback, unless it
## has `--network=lan`. With `--mode=ranked` it finds an opponent at the server instead.

## The time that a move takes, in seconds.
const PACE_S := 0.25
## Not the default, so that a real zone on this machine's LAN is never joined.
const LAN_PORT := 18081

var _players := int(Launch.value("players", "2"))
var _waves := int(Launch.value("waves", "2"))
var _is_ranked := Launch.value("mode") == "ranked"
var _rules := SurvivorRules.NAME if _is_ranked else "gems_" + Launch.value("mode", "coop")
var _rest_s := 0.0
var _is_waiting := false
var _announced_round := 0

@onready var main: Main = $Main


func _enter_tree() -> void:
	NetMatch.finished.connect(_on_finished)
	LanDiscovery.port = LAN_PORT
	NetZone.lan_port = LAN_PORT
	if Launch.value("network", "loopback") == "loopback":
		NetZone.bind_address = "127.0.0.1"
		NetZone.broadcast_address = "127.0.0.1"


func _ready() -> void:
	NetZone.zone_entered.connect(_on_zone_entered)
	NetZone.zone_error.connect(_on_zone_error)
	NetZone.peer_property_changed.connect(_quit_with_the_last.unbind(3))
	NetZone.peer_left.connect(_quit_with_the_last.unbind(1))
	main.wrapped_up.connect(_on_wrapped_up)
	var menu: MenuScreen = main.screen
	menu.code.text = Launch.value("join")
	if _is_ranked:
		menu.play_ranked()
		(main.screen as RankedScreen).toggle_search()
	elif menu.code.text:
		menu.join()
	else:
		menu.create()


func _process(delta: float) -> void:
	_rest_s -= delta
	if _is_waiting or _rest_s > 0.0:
		return
	_rest_s = PACE_S
	if NetMatch.phase == "lobby" and not _is_ranked:
		_get_ready()
	elif NetMatch.phase == "running" and NetMatch.slot >= 0:
		_play(NetMatch.view)


func _get_ready() -> void:
	if NetMatch.rules_name == _rules and is_same(NetMatch.options.get("waves"), _waves):
		NetMatch.set_ready(NetMatch.players.size() >= _players)
	elif NetZone.is_leader():
		_rest_s = 2.0
		LobbyScreen.open(_rules, {"waves": _waves}, NetMatch.is_on_worker)


func _play(view: Dictionary) -> void:
	var move := Bot.next_move(view, NetMatch.options, NetMatch.slot)
	var board: Dictionary = view.boards[view.seats[NetMatch.slot].board]
	if board.enemies.size() > 1 and view.round > _announced_round:
		_announced_round = view.round
		print("wave %d: %s" % [view.round, Words.of_wave(view.wave)])
	if _rules == SurvivorRules.NAME and view.stage == "wave" and view.round >= _waves:
		var turn: int = view.wave_began + (NetMatch.slot + 2) * GemsRules.TICK_RATE
		move = ["surrender", []] if board.lives > 0 and view.tick >= turn else []
	if move:
		_is_waiting = true
		await NetMatch.command(move[0], move[1])
		_is_waiting = false


func _on_zone_entered(code: String) -> void:
	print("code: ", code)


func _on_zone_error(code: String, text: String) -> void:
	push_error("%s: %s" % [code, text])
	get_tree().quit(1)


func _on_finished(result: Dictionary) -> void:
	print("result: ", JSON.stringify(result))


func _on_wrapped_up() -> void:
	var check: Dictionary = NetMatch.check_replay(main.replay_file)
	for entry: Dictionary in main.ranking.get("standings", []):
		print("leaderboard: %d. %s, %d played" % [entry.rank, entry.name, entry.played])
	if _is_ranked:
		var own: Dictionary = (await NetMatch.get_ladder(_rules, SurvivorRules.DUEL)).own
		var last: Dictionary = (await NetMatch.get_history()).results[0]
		print("rating: %d (%+d), rank %d" % [own.rating, last.rating_change, own.rank])
	print("replayed: ", check.hash if check.ok else check.text)
	NetZone.set_my_property("is_done", true)


## The others may still be fetching the replay from this game.
func _quit_with_the_last() -> void:
	var is_done := func(id: String) -> bool: return NetZone.peer_properties(id).has("is_done")
	if NetZone.peer_ids().all(is_done):
		get_tree().quit()
