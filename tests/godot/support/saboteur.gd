extends "res://support/vault.gd"
## The rules "vault" in the engine's meta "version", with two commands that end their worker.


func _info():
	return super().merged({"version": Engine.get_meta("version", "1")})


func do_hang(_slot: int):
	while true:
		OS.delay_msec(10)


func do_die(_slot: int):
	printerr("dying")
	OS.kill(OS.get_process_id())
