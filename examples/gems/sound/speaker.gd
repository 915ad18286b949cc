class_name Speaker
extends Node
## Plays `Tunes`, unless the player has muted the game or there is nothing to hear them on.

## Each sound is built when it is first heard.
var _players: Dictionary[String, AudioStreamPlayer] = {}


func _init() -> void:
	AudioServer.set_bus_mute(0, is_same(Settings.read("sound", "is_muted"), true))


static func is_on() -> bool:
	return not AudioServer.is_bus_mute(0)


static func switch(on: bool) -> void:
	AudioServer.set_bus_mute(0, not on)
	Settings.write("sound", {"is_muted": not on})


func play(title: String) -> void:
	if not is_on() or AudioServer.get_driver_name() == "Dummy" or not is_inside_tree():
		return
	if title not in _players:
		_players[title] = AudioStreamPlayer.new()
		_players[title].stream = Tunes.make(title)
		add_child(_players[title])
	_players[title].play()
