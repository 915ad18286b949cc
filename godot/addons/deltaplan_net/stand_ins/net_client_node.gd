extends "stand_in.gd"
## Stands in for NetClientNode.

@warning_ignore_start("unused_signal")

# Generated from the record of the public API. Write a method below to replace its declaration.
signal connected(reconnect: bool)
signal disconnected(will_reconnect: bool)
signal error(code: String, text: String)
signal message(kind: String, data: Dictionary, from_id: String)
signal reconnecting(attempt: int)

@export var connect_timeout_s: float = 15.0
@export var direct_paths: bool = false
@export var extra_ca_file: String = ""
@export var first_connect_budget_s: float = 30.0
@export var ping_interval_s: float = 2.0
@export var prefer_json: bool = false
@export var smoothing: float = 0.3
@export var use_udp: bool = true

var address: String = ""
var has_server_time: bool = false
var is_online: bool = false
var latency_ms: float = -1.0
var my_id: String = ""
var pilot_name: String = ""
var reconnect_delays_s: Variant = [1.0, 2.0, 4.0]
var server_time_offset_s: float = 0.0
var server_version: String = ""
var state: int = 0
var trail_enabled: bool = false


func send(_kind: String, _data: Variant = null) -> bool:
	return false


func simulate_link(_link: Variant) -> bool:
	return false


# End of the generated part.


func connect_to_server(_address: String, _pilot_name: String) -> bool:
	return _fail_later(_give_up)


func disconnect_from_server() -> void:
	if _report_failure.is_valid():
		_call_off()
		disconnected.emit(false)


func now() -> float:
	return Time.get_ticks_usec() / 1e6


func server_time() -> float:
	return now()


func get_stats() -> Dictionary:
	return {
		"round_trip_ms": 0.0,
		"jitter_ms": 0.0,
		"clock_error_ms": 0.0,
		"interpolation_delay_ms": 0.0,
		"loss": 0.0,
		"udp": 0,
		"direct_paths": 0,
		"backlog": 0,
		"bytes_in": 0,
		"bytes_out": 0,
		"dropped_states": 0,
		"thinned_states_in": 0,
		"thinned_states_out": 0,
		"encoding": "",
		"path": "",
		"pilots": {},
	}


func get_trail() -> String:
	return problem


static func _url_for(_address: String) -> String:
	return ""


static func _set_transport(_scheme: String, _factory: Callable) -> void:
	pass


func _give_up() -> void:
	error.emit("CONNECT_FAILED", problem)
	disconnected.emit(false)
