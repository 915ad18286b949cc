extends Node
## A game that is started as a worker. The autoload does the work. `version=2` changes its rules'.


func _ready():
	Engine.set_meta("version", "2" if "version=2" in OS.get_cmdline_user_args() else "1")
	assert(NetMatch.is_worker)
	NetMatch.add_rules(preload("res://support/saboteur.gd"))
