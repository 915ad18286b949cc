class_name Synth
extends RefCounted
## Computes the game's sounds.

const RATE := 22050
## Low enough that all the sounds together stay below full scale.
const PEAK := 0.3
## A note rises for this long, and falls for longer, so that neither end clicks.
const ATTACK_S := 0.008
const RELEASE_S := 0.04
const NOISE_S := 3.0
## The share of each random sample that gets through the noise's two low-pass filters.
const NOISE_CUTOFF := 0.16


## Notes of these pitches in Hz, one after another, and each `note_s` long.
static func notes(pitches: Array[float], note_s: float) -> AudioStreamWAV:
	var samples := PackedFloat32Array()
	var count := roundi(note_s * RATE)
	for pitch in pitches:
		for index in count:
			var rise := smoothstep(0.0, ATTACK_S * RATE, index)
			var fall := smoothstep(0.0, RELEASE_S * RATE, count - 1 - index)
			samples.append(_wave(pitch * index / RATE) * rise * fall)
	return _stream_of(samples)


## An endless tone. A second holds a whole number of its cycles, so the loop has no seam.
static func tone(pitch: int) -> AudioStreamWAV:
	var samples := PackedFloat32Array()
	for index in RATE:
		samples.append(_wave(float(pitch) * index / RATE))
	return _loop_of(samples)


## An endless rush of air.
static func noise() -> AudioStreamWAV:
	var dice := RandomNumberGenerator.new()
	var samples := PackedFloat32Array()
	samples.resize(roundi(NOISE_S * RATE))
	var once := 0.0
	var twice := 0.0
	# The second lap begins with the filters as the same numbers left them, so the loop has no seam.
	for _lap in 2:
		dice.seed = 1
		for index in samples.size():
			once = lerpf(once, dice.randf_range(-1.0, 1.0), NOISE_CUTOFF)
			twice = lerpf(twice, once, NOISE_CUTOFF)
			samples[index] = twice
	return _loop_of(samples)


## The overtone lets a small loudspeaker play a low note.
static func _wave(cycles: float) -> float:
	return sin(TAU * cycles) + 0.25 * sin(3.0 * TAU * cycles)


static func _loop_of(samples: PackedFloat32Array) -> AudioStreamWAV:
	# The mixer also reads the sample at the loop's end.
	var stream := _stream_of(samples + samples.slice(0, 1))
	stream.loop_mode = AudioStreamWAV.LOOP_FORWARD
	stream.loop_end = samples.size()
	return stream


static func _stream_of(samples: PackedFloat32Array) -> AudioStreamWAV:
	var loudest := 0.0
	for sample in samples:
		loudest = maxf(loudest, absf(sample))
	var bytes := PackedByteArray()
	bytes.resize(samples.size() * 2)
	for index in samples.size():
		bytes.encode_s16(index * 2, roundi(samples[index] / loudest * PEAK * 32767.0))
	var stream := AudioStreamWAV.new()
	stream.format = AudioStreamWAV.FORMAT_16_BITS
	stream.mix_rate = RATE
	stream.data = bytes
	return stream
