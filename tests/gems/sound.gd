extends "table.gd"
## The sounds' samples, and when they are played.


func test_each_sound_has_its_length_and_pitches_and_neither_clips_nor_clicks():
	for title in Tunes.NOTES:
		var seconds = Tunes.NOTES[title][0]
		var pitches = Tunes.NOTES[title][1]
		var stream = Tunes.make(title)
		var data = stream.data
		var samples = range(0, data.size(), 2).map(func(at): return data.decode_s16(at) / 32767.0)
		expect(absf(stream.get_length() - seconds * pitches.size()) < 0.001, title + "'s length")
		var length = samples.size() / pitches.size()
		for number in pitches.size():
			var note = samples.slice(number * length, (number + 1) * length)
			var peak = maxf(note.max(), -note.min())
			expect(peak > 0.1 and peak <= 0.25, "%s peaks at %s" % [title, peak])
			expect(absf(note[0]) + absf(note[-1]) < 0.001, title + " clicks")
			var rises = range(1, length / 2).filter(
				func(at): return note[at - 1] < 0 and note[at] >= 0
			)
			var pitch = float(Tunes.RATE) * (rises.size() - 1) / (rises[-1] - rises[0])
			expect(absf(pitch / pitches[number] - 1.0) < 0.01, "%s is at %s Hz" % [title, pitch])


func test_what_happens_on_the_board_is_heard():
	begin(CoopRules.NAME, 2)
	expect_eq(_heard(step.bind(1)), [])
	expect_eq(_heard(place_five.bind(0)), ["place"])
	expect_eq(_heard(step.bind([0, "keep", [cells_of(0)[0]]])), ["keep"])
	expect_eq(_heard(start_wave), ["wave", "keep"])
	leak(0)
	rig(["boards", 0, "enemies", 98], enemy(1, 0))
	expect_eq(_heard(step.bind(1)), ["leak", "kill"])
	var duel = {"outcome": "victory", "places": [2, 1]}
	expect_eq([0, 1].map(func(slot): return Cues.of_result(duel, slot)), ["defeat", "victory"])


func test_muting_is_remembered_and_the_dummy_driver_builds_nothing():
	Speaker.switch(false)
	Settings.write("player", {"name": "Ann"})
	AudioServer.set_bus_mute(0, false)
	var speaker = Speaker.new()
	add_child(speaker)
	expect(not Speaker.is_on(), "the sound is on again")
	Speaker.switch(true)
	speaker.play("wave")
	expect_eq(speaker.get_child_count(), 0)
	expect(ProjectSettings.get_setting("audio/driver/driver") != "Dummy", "nobody would hear it")


func _heard(action):
	var before = run().views[0]
	action.call()
	return Array(Cues.between(before, run().views[0], 0), TYPE_NIL, "", null)
