extends "res://support/checks.gd"
## Never write these replays anew: they stand for those that players have kept. The options of
## version 2's hold keys that came to mean something only later.

const MODES = {"version-1": "2 waves", "version-2": "3 waves", "version-2-survivor": "casual"}


func test_replays_of_older_versions_play_to_their_end():
	for title in MODES:
		var check = NetMatch.check_replay(
			FileAccess.get_file_as_bytes("res://tests/%s.replay" % title)
		)
		expect(check.ok, "%s plays differently: %s" % [title, check.text])
		expect_eq([check.result.outcome, check.result.mode], ["victory", MODES[title]])
