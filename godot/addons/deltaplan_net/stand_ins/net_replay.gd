extends RefCounted
## Stands in for NetReplay. The library runs the rules, so no replay can be shown.

@warning_ignore_start("shadowed_global_identifier")

const StandIn := preload("stand_in.gd")

var ok: bool = false
var error: String = "UNSUPPORTED_REQUEST"
var text: String = StandIn.problem
var rules_name: String = ""
var options: Dictionary = {}
var result: Dictionary = {}
var duration: float = 0.0
var time: float = 0.0
var slot: int = -1
var players: Array[Dictionary] = []
var view: Dictionary = {}


func sample() -> Dictionary:
	return {"from": {}, "to": {}, "weight": 1.0}
