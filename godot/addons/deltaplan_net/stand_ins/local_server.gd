extends "stand_in.gd"
## Stands in for LocalServer.

@warning_ignore_start("unused_signal")

signal zone_opened(code: String)
signal zone_closed(code: String)

const DEFAULT_PORT: int = 8080
const CLOSE_BAD_PATH: int = 4404
const MAX_MEMBERS: int = 16

@export var game_version: String = ""

var port: int = 0
var threaded: bool = true


func start(_port: int = 8080, _bind: String = "*") -> int:
	return ERR_UNAVAILABLE


func stop() -> void:
	pass


func is_running() -> bool:
	return false


func zones_info() -> Array:
	return []


func attach_peer(_peer: Variant, _label: String) -> int:
	return -1
