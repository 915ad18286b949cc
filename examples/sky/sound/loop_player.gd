class_name LoopPlayer
extends AudioStreamPlayer
## Plays an endless sound whose level changes smoothly, and stops while it can't be heard.

const FADE_S := 0.3

var _level := 0.0


func _init(loop: AudioStreamWAV) -> void:
	stream = loop


## Call it every frame. `level` is from 0 to 1, and `pitch` a factor.
func follow(level: float, pitch: float, delta: float) -> void:
	_level = move_toward(_level, level, delta / FADE_S)
	if _level == 0.0:
		stop()
		return
	volume_db = linear_to_db(_level)
	pitch_scale = pitch
	if not playing:
		play()
