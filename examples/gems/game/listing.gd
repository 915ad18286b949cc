class_name Listing
extends Node
## Keeps the title of a public zone in step with its match, while this game leads.

var _published := ""


func _ready() -> void:
	NetMatch.phase_changed.connect(_update.unbind(1))
	NetMatch.players_changed.connect(_update)
	NetZone.leader_changed.connect(_update.unbind(2))
	NetZone.lobby_changed.connect(_update)


static func title() -> String:
	if NetMatch.phase == "none":
		return "No lobby yet"
	var leaderboard := Words.leaderboard(NetMatch.rules_name, NetMatch.options)
	var facts := [Words.mode(NetMatch.rules_name), leaderboard]
	if NetMatch.needs_ticket:
		facts.append("ranked")
	if NetMatch.phase in ["loading", "running", "recovering"]:
		facts.append("under way")
	return ", ".join(facts)


func _update() -> void:
	if not (NetZone.is_public and NetZone.is_leader()):
		_published = ""
	elif title() != _published:
		_published = title()
		NetZone.set_public(true, _published)
