extends "player.gd"
## The samples of the sounds, what the variometer and the wind make of a flight, and the mute key.

const FRAME_S = 0.01

var _glider = Glider.new(Air.new(null, Air.new_zone(0)))


func test_a_note_has_its_pitch_and_length_and_neither_clips_nor_clicks():
	var samples = _samples(Synth.notes([440.0, 880.0], 0.5))
	expect_eq(samples.size(), Synth.RATE)
	var half = samples.size() / 2
	expect_near(_cycles(samples.slice(0, half)), 220, 2, "the first note")
	expect_near(_cycles(samples.slice(half)), 440, 3, "the second note")
	expect_near(samples.map(absf).max(), Synth.PEAK, 0.001, "the peak")
	var ends = samples.slice(0, 10) + samples.slice(half - 10, half + 10) + samples.slice(-10)
	expect(ends.map(absf).max() < 0.005, "an end clicks")


func test_a_loop_has_no_seam():
	expect_near(_cycles(_samples(Synth.tone(260))), 260, 1, "the tone")
	for loop in [Synth.tone(260), Synth.noise()]:
		var samples = _samples(loop)
		var steps = range(1, samples.size()).map(
			func(at): return absf(samples[at] - samples[at - 1])
		)
		expect_eq(samples[loop.loop_end], samples[0])
		expect(steps[-1] <= steps.slice(0, -1).max(), "the seam is the largest step")


func test_the_variometer_beeps_higher_and_quicker_in_a_better_climb():
	var heard = []
	for climb in [0.5, 2.0, 5.0]:
		heard.append(await _listen("FLY", climb))
	for index in [1, 2]:
		expect(heard[index].beeps > heard[index - 1].beeps, "no quicker: %s" % [heard])
		expect(heard[index].pitch > heard[index - 1].pitch, "no higher: %s" % [heard])
	expect(not heard.any(func(it): return it.hums), "the sink tone sounds in a climb")


func test_the_variometer_hums_in_strong_sink_and_is_silent_in_a_glide_and_on_a_tow():
	for trial in [["FLY", -4.0, true], ["FLY", -1.2, false], ["TOW", 9.0, false]]:
		var heard = await _listen(trial[0], trial[1])
		expect_eq([heard.beeps, heard.hums], [0, trial[2]], str(trial))


func test_the_wind_follows_the_airspeed():
	var wind = adopt(WindSound.new(_glider))
	var heard = []
	for speed in [Glider.TRIM_SPEED, Glider.FAST_SPEED, 0.0]:
		_glider.airspeed = speed
		wind._process(1.0)
		heard.append([wind.playing, wind.volume_db, wind.pitch_scale])
	expect_eq(heard.map(func(it): return it[0]), [true, true, false])
	expect(heard[1][1] > heard[0][1] + 6.0 and heard[1][2] > heard[0][2], str(heard))
	await _release(wind)


func test_m_mutes_for_good_and_a_game_without_a_sound_card_makes_no_sounds():
	var file = FileAccess.open(Settings.PATH, FileAccess.WRITE)
	file.store_string('[player]\npilot_name="Ann"\naddress=""\nbots=0\nlanguage="en"\n')
	file.close()
	await create_game()
	expect_eq(game.find_children("*", "AudioStreamPlayer", true, false), [])
	await see("M  turn sound off")
	await press(KEY_M)
	await see("M  turn sound on")
	expect(AudioServer.is_bus_mute(0), "M does not mute")
	NetZone.leave_zone()
	AudioServer.set_bus_mute(0, false)
	await start_game()
	expect(AudioServer.is_bus_mute(0), "the next run is not muted")


## What a variometer plays in 3 s of this climb.
func _listen(flight_phase, climb):
	_glider.phase = flight_phase
	_glider.velocity.y = climb
	var variometer = adopt(Variometer.new(_glider))
	var heard = {"beeps": 0}
	for _frame in roundi(3.0 / FRAME_S):
		variometer._process(FRAME_S)
		heard.beeps += int(variometer._beep.playing)
		variometer._beep.stop()
	heard.merge({"pitch": variometer._beep.pitch_scale, "hums": variometer._sink.playing})
	await _release(variometer)
	return heard


## The mixer holds a sound until it has faded it out, and one that is held at the exit is a leak.
func _release(node):
	var players = node.get_children() + [node]
	var streams = (
		players
		. filter(func(it): return it is AudioStreamPlayer)
		. map(func(player): return weakref(player.stream))
	)
	node.free()
	await wait_until(func(): return streams.all(func(it): return it.get_ref() == null), "silence")


func _samples(stream):
	var bytes = stream.data
	return range(0, bytes.size(), 2).map(func(at): return bytes.decode_s16(at) / 32768.0)


func _cycles(samples):
	var rises = func(at): return samples[at - 1] < 0.0 and samples[at] >= 0.0
	return range(1, samples.size()).filter(rises).size()
