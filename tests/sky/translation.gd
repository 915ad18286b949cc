extends "res://support/checks.gd"
## The Russian catalogue against the game's source.

const FOLDERS = ["res://game", "res://race", "res://ui", "res://view"]

var russian = load("res://ui/ru.po")


func test_every_caption_is_translated_with_its_placeholders():
	var captions = Errors.SENTENCES.values() + Summary.TITLES.values() + Summary.TIPS.values()
	captions += [Errors.OTHERWISE] + Array(Bots.NAMES) + Array(Hud.LESSONS)
	captions += Array(Calls.PHRASES) + RaceBoard.STATUSES.values()
	captions += _found(r'(?:\btr\(|translate\(|_about[.(][^"\n]*)\s*"([^"]+)"', _source())
	expect(captions.size() > 60, "the captions were not found")
	for caption in captions:
		var translated = String(russian.get_message(caption))
		expect(translated != "", "not translated: " + caption)
		expect_eq(
			_found("(%[.0-9]*[sdf])", translated), _found("(%[.0-9]*[sdf])", caption), caption
		)


func test_every_translation_is_used():
	var source = _source()
	for caption in russian.get_message_list():
		expect('"%s"' % caption in source, "unused: " + caption)


func _source():
	var source = ""
	for folder in FOLDERS:
		for file in DirAccess.get_files_at(folder):
			if file.ends_with(".gd"):
				source += FileAccess.get_file_as_string(folder.path_join(file))
	return source


func _found(pattern, text):
	return RegEx.create_from_string(pattern).search_all(text).map(func(hit): return hit.strings[1])
