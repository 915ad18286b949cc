extends "res://support/vault.gd"
## The rules "vault" in the engine's meta "version", with commands that slow or end their worker.


func _info():
	var modes = {
		"duel": {"options": {"purse": 7}},
		"pairs": {"team_size": 2, "computers_after_s": 1},
	}
	return super().merged({"version": Engine.get_meta("version", "1"), "modes": modes})


func _computer_move(_slot, _view):
	pass


func _tick():
	super()
	OS.delay_msec(state.get("delay", 0))


func do_slow_down(_slot: int):
	state.delay = 25
	return accept()


func do_hang(_slot: int):
	while true:
		OS.delay_msec(10)


func do_die(_slot: int):
	printerr("dying")
	OS.kill(OS.get_process_id())
