extends Label
## The kills, who is away, and what this player waits for.


func _process(_delta: float) -> void:
	var lines := PackedStringArray()
	var players := NetMatch.players
	var kills: Dictionary = NetMatch.view.get("kills", {})
	for slot: int in mini(kills.size(), players.size()):
		lines.append("%d  %s%s" % [kills[slot], players[slot].name, _absence(slot, players[slot])])
	if NetMatch.phase == "finished" and lines:
		lines.append("%s wins" % players[NetMatch.result.places.find(1)].name)
	elif NetMatch.phase == "running" and NetMatch.slot < 0:
		lines.append("Waiting for a free slot")
	elif NetMatch.phase == "running" and NetMatch.view.wait >= 0:
		lines.append("Back in %.1f s" % (NetMatch.view.wait / float(NetMatch.tick_rate)))
	text = "      ".join(lines)


func _absence(slot: int, player: Dictionary) -> String:
	var seconds := NetMatch.away_time_left(slot)
	if is_finite(seconds):
		return " (away, %d s)" % seconds
	return "" if player.presence == "present" else " (gone)"
