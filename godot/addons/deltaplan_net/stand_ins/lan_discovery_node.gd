extends "stand_in.gd"
## Stands in for LanDiscoveryNode.

@warning_ignore_start("unused_signal")

signal zones_changed
signal announce_failed(text: String)

const PORT: int = 8081
const MAX_ZONES: int = 64

@export var port: int = PORT
@export var broadcast_address: String = "255.255.255.255"
@export var game_version: String = ""

var zones: Array = []


func start_announcing(_provider: Callable) -> void:
	pass


func announce_now() -> void:
	pass


func stop_announcing() -> void:
	pass


func is_announcing() -> bool:
	return false


func start_listening() -> bool:
	return false


func stop_listening() -> void:
	pass


func is_listening() -> bool:
	return false
