class_name RaceSounds
extends AudioStreamPlayer
## Sounds the player's own race: each second of the countdown, the start, the gates and the finish.

var _race: Race
var _count := Synth.notes([440.0], 0.12)
var _go := Synth.notes([880.0], 0.5)
var _gate := Synth.notes([988.0, 1319.0], 0.09)
var _finish := Synth.notes([523.0, 659.0, 784.0, 1047.0, 784.0, 1047.0], 0.14)
## What the last frame has seen: the whole seconds to the start, and the gates flown.
var _seconds_left := 0
var _gates := 0


func _init(race: Race) -> void:
	_race = race


func _process(_delta: float) -> void:
	var is_counting := _race.is_racing() and is_finite(_race.clock())
	var seconds_left := (
		clampi(ceili(-_race.clock()), 0, RaceRules.COUNTDOWN_S) if is_counting else 0
	)
	if is_counting and seconds_left != _seconds_left:
		_sound(_count if seconds_left > 0 else _go)
	_seconds_left = seconds_left
	var gates := _race.racer.times.size() if _race.racer else 0
	if gates > _gates:
		_sound(_finish if _race.racer.status == "finished" else _gate)
	_gates = gates


func _sound(sound: AudioStreamWAV) -> void:
	stream = sound
	play()
