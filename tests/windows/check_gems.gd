extends SceneTree
## Plays the stored replay of Gems again, inside that example.


func _initialize():
	await process_frame
	var replay = FileAccess.get_file_as_bytes("res://tests/version-1.replay")
	var checked = root.get_node("NetMatch").check_replay(replay)
	print("hash: ", checked.hash if checked.ok else checked.text)
	quit()
