# gdlint: ignore=max-public-methods
extends "stand_in.gd"
## Stands in for NetMatchNode. The library runs the rules, so there is no match offline either.

@warning_ignore_start("inferred_declaration", "return_value_discarded", "unused_signal")

# Generated from the record of the public API. Write a method below to replace its declaration.
signal command_saved(id: int)
signal command_undone(answer: Dictionary)
signal finished(result: Dictionary)
signal match_error(code: String, text: String)
signal notified(name: String, data: Variant)
signal phase_changed(phase: String)
signal players_changed
signal search_changed(status: Dictionary)
signal storage_changed(is_storage_down: bool)
signal view_changed

@export var check_mode: bool = false
@export var computer_count: int = 0
@export var hold_loading: bool = false
@export var zone_node: NetZoneNode = null

var epoch: int = 0
var is_on_worker: bool = false
var is_rated: bool = false
var is_searching: bool = false
var is_storage_down: bool = false
var is_worker: bool = false
var match_id: String = ""
var needs_ticket: bool = false
var options: Dictionary = {}
var phase: String = "none"
var players: Array[Dictionary] = []
var result: Dictionary = {}
var revision: int = 0
var rules_name: String = ""
var slot: int = -1
var tick_rate: int = 0
var view: Dictionary = {}
var view_time: float = 0.0


func add_rules(_script: Script) -> bool:
	return false


func cancel_search() -> void:
	pass


func find_match(
	_rules_name: String, _mode: String = "", _is_rated: bool = false, _with_zone: bool = false
) -> Variant:
	return null


func finish_loading() -> void:
	pass


func get_history(_before: int = 0, _limit: int = 20) -> Variant:
	return null


func get_ladder(
	_rules_name: String, _mode: String = "", _offset: int = 0, _limit: int = 20
) -> Variant:
	return null


func match_time() -> float:
	return 0.0


func predict() -> Dictionary:
	return {}


func set_choice(_choice: String) -> bool:
	return false


func set_input(_value: Variant) -> bool:
	return false


func set_player(_address: String, _player_name: String, _ticket: String = "") -> bool:
	return false


func set_ready(_is_ready: bool) -> void:
	pass


func set_watching(_is_watching: bool) -> void:
	pass


func setup(_zone: NetZoneNode) -> void:
	pass


# End of the generated part.


## A worker with no library must not look as if it were running.
func _enter_tree() -> void:
	for argument: String in OS.get_cmdline_args() + OS.get_cmdline_user_args():
		if argument.get_slice("=", 0) == "--match-worker":
			printerr("worker: ", problem)
			get_tree().quit(2)


func open(
	_rules_name: String,
	_options: Variant = null,
	_is_on_worker: bool = false,
	_needs_ticket: bool = false
) -> bool:
	return _refuse()


func set_ticket(_ticket: String) -> bool:
	return _refuse()


func play_offline(_rules_name: String, _options: Variant = null, _slots: int = 0) -> bool:
	return _refuse()


func abort() -> bool:
	return _refuse()


func lobby_time_left() -> float:
	return INF


func away_time_left(_slot: int) -> float:
	return INF


func start_now() -> bool:
	return _refuse()


func command(_name: String, _args: Variant = null, _expected_revision: int = -1) -> Variant:
	var answer := {"id": 0, "accepted": false, "reason": "NOT_RUNNING", "text": problem}
	return _in_next_frame(answer.merged({"data": null, "tick": 0, "revision": 0}))


func sample(_delay_s: float = -1.0) -> Dictionary:
	return {"from": {}, "to": {}, "weight": 1.0}


func get_replay() -> Variant:
	_refuse()
	return _failure().merged({"replay": PackedByteArray()})


func check_replay(_replay: PackedByteArray) -> Dictionary:
	return _failure().merged({"path": "", "hash": ""})


func open_replay(_replay: PackedByteArray) -> NetReplay:
	return NetReplay.new()


func simulate(
	_rules_name: String, _slots: int, _steps: Array, _options: Variant = null, _seed: int = 0
) -> Dictionary:
	return _failure().merged(
		{"answers": [], "notices": [], "views": [], "replay": PackedByteArray()}
	)


func find_fault(
	_rules_name: String,
	_slots: int,
	_step_count: int = 1000,
	_options: Variant = null,
	_seed: int = 0
) -> Dictionary:
	return _failure().merged({"seed": 0, "steps": []})


func _refuse() -> bool:
	match_error.emit("UNSUPPORTED_REQUEST", problem)
	return false


func _failure() -> Dictionary:
	var failure := {"ok": false, "error": "UNSUPPORTED_REQUEST", "text": problem}
	return failure.merged({"tick": 0, "state": {}, "result": {}})
