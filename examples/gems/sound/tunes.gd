class_name Tunes
extends RefCounted
## The game's sounds. Each is a few notes, which are struck in turn and die away.

const RATE := 22050
## Four sounds can play at once without clipping.
const PEAK := 0.24
## A note that began at once would click.
const ATTACK_S := 0.004
## The seconds that each note takes, and their pitches in Hz.
const NOTES := {
	"place": [0.09, [392.0]],
	"keep": [0.09, [523.0, 659.0, 784.0]],
	"wave": [0.22, [220.0, 294.0]],
	"kill": [0.06, [1319.0]],
	"leak": [0.16, [196.0, 147.0]],
	"refusal": [0.07, [233.0, 233.0]],
	"notice": [0.08, [880.0, 1175.0]],
	"victory": [0.18, [523.0, 659.0, 784.0, 1047.0]],
	"defeat": [0.26, [330.0, 262.0, 196.0]],
}


static func make(title: String) -> AudioStreamWAV:
	var length := int(NOTES[title][0] * RATE)
	var data := PackedByteArray()
	for pitch: float in NOTES[title][1]:
		data.append_array(_note(pitch, length))
	var stream := AudioStreamWAV.new()
	stream.format = AudioStreamWAV.FORMAT_16_BITS
	stream.mix_rate = RATE
	stream.data = data
	return stream


## The octave lets a phone's speaker carry the low notes.
static func _note(pitch: float, length: int) -> PackedByteArray:
	var data := PackedByteArray()
	data.resize(2 * length)
	for index in length:
		var phase := TAU * pitch * index / RATE
		var volume := minf(index / (ATTACK_S * RATE), 1.0) * pow(1.0 - float(index) / length, 2.0)
		var sample := PEAK * volume * (0.75 * sin(phase) + 0.25 * sin(2.0 * phase))
		data.encode_s16(2 * index, roundi(sample * 32767.0))
	return data
