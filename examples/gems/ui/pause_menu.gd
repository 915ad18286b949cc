class_name PauseMenu
extends Control
## The keys, and the ways out of a match. Only an offline match stands still behind it.

signal closed

const KEYS := {
	"Click, or the arrows": "Select a cell",
	"Click again, or Enter": "Place the next gem there",
	"1 to 5": "Select one of your five",
	"Wheel, right button": "Zoom and drag the board",
	"R": "Get ready",
	"H": "Highlight the cell for your allies",
}

var _feed: Feed
var _resume: Button


func _init(feed: Feed) -> void:
	_feed = feed
	var card := Look.dialog(self, 520.0, 0.7)
	Look.heading(card, "Game %s" % NetZone.code if NetZone.in_zone else "Paused", 32, Look.ACCENT)
	for key: String in KEYS:
		var row := Look.row(card)
		Look.caption(row, key, 15).custom_minimum_size.x = 180.0
		Look.label(row, KEYS[key], 15, Look.MUTED)
	card.add_child(HSeparator.new())
	_resume = Look.button(card, "Back to the match", closed.emit, true)
	if NetZone.in_zone:
		Look.add(card, InviteButton.new())
	if not NetZone.in_zone:
		Look.button(card, "End the match", NetMatch.abort)
	elif feed.is_alive() and not feed.is_coop():
		Look.button(card, "Surrender, for good", _surrender)
	else:
		Look.button(card, "Leave, for good" if feed.is_alive() else "Leave", NetZone.leave_zone)
	if feed.is_alive() and not feed.is_coop() and NetMatch.phase != "running":
		Look.button(card, "Leave, for good", NetZone.leave_zone)


func _ready() -> void:
	_resume.grab_focus()
	get_tree().paused = not NetZone.in_zone


func _exit_tree() -> void:
	get_tree().paused = false


## A player who surrenders before they leave keeps the place that they have played for.
func _surrender() -> void:
	NetMatch.command("surrender")
	closed.emit()
