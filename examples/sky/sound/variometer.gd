class_name Variometer
extends Node
## Sounds the climb: beeps that get higher and quicker with it, and a low tone in strong sink.

## In m/s. It is silent between the two thresholds, as in any plain glide.
const CLIMB_THRESHOLD := 0.1
const SINK_THRESHOLD := -2.5
## The sound changes no further beyond this climb or sink.
const FULL_SCALE := 6.0
const BEEP_HZ := 600.0
## A beep that is played higher is shorter too, so it always ends before the next.
const BEEP_S := 0.2
const SLOWEST_PERIOD_S := 0.6
const QUICKEST_PERIOD_S := 0.16
const SINK_HZ := 260
const SINK_LEVEL := 0.3

var _glider: Glider
var _beep := AudioStreamPlayer.new()
var _sink := LoopPlayer.new(Synth.tone(SINK_HZ))
var _since_beep_s := INF


func _init(glider: Glider) -> void:
	_glider = glider
	_beep.stream = Synth.notes([BEEP_HZ], BEEP_S)
	_beep.volume_db = -4.0
	add_child(_beep)
	add_child(_sink)


func _process(delta: float) -> void:
	# A tow or a walk uphill says nothing about the air.
	var climb := _glider.velocity.y if _glider.phase == "FLY" else 0.0
	var share := minf(absf(climb) / FULL_SCALE, 1.0)
	var period_s := SLOWEST_PERIOD_S * pow(QUICKEST_PERIOD_S / SLOWEST_PERIOD_S, share)
	_since_beep_s += delta
	if climb > CLIMB_THRESHOLD and _since_beep_s >= period_s:
		_since_beep_s = 0.0
		_beep.pitch_scale = 1.0 + 1.5 * share
		_beep.play()
	_sink.follow(SINK_LEVEL if climb < SINK_THRESHOLD else 0.0, 1.0 - 0.4 * share, delta)
