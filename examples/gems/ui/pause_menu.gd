class_name PauseMenu
extends Dialog
## The controls, the sound, and the ways out of a match. Only an offline one stands still behind it.

signal closed
signal pause_wanted

const KEYS := {
	"Click, or the arrows": "Select a cell",
	"Click again, or Enter": "Place the next gem there",
	"1 to 5": "Select one of your five",
	"Wheel, right button": "Zoom and drag the board",
	"R": "Get ready",
	"H": "Highlight the cell for your allies",
	"P": "Ask for a pause, agree, or resume",
	"M": "Switch the sound off or on",
}
const GESTURES := {
	"Tap": "Select a cell, and zoom in on it",
	"Tap again": "Place the next gem there",
	"Drag, pinch": "Move and zoom the board",
}

var _feed: Feed
var _resume: Button


func _init(feed: Feed) -> void:
	super(520.0, 0.7)
	_feed = feed
	Look.heading(body, "Game %s" % NetZone.code if NetZone.in_zone else "Paused", 32, Look.ACCENT)
	Look.heading(body, Words.of_profile(feed), 14, Look.MUTED)
	var sound := CheckButton.new()
	sound.text = "Sound"
	sound.button_pressed = Speaker.is_on()
	sound.toggled.connect(Speaker.switch)
	Look.target(body, sound)
	var controls := GESTURES if Display.is_touch else KEYS
	for input: String in controls:
		var row := Look.row(body)
		Look.paragraph(row, input, 15, Look.TEXT)
		Look.paragraph(row, controls[input]).size_flags_stretch_ratio = 1.7
	_resume = Look.button(footer, "Back to the match", closed.emit, true)
	var buttons := Look.flow(footer)
	if NetZone.in_zone and feed.may_pause() and not Pause.is_on(feed.view()):
		Look.button(buttons, "Ask for a pause", _ask_for_pause)
	if NetZone.in_zone and not NetMatch.is_rated:
		Look.target(buttons, InviteButton.new())
	if not NetZone.in_zone:
		Look.button(buttons, "End the match", NetMatch.abort)
	elif feed.is_alive() and not feed.is_coop():
		Look.button(buttons, "Surrender, for good", _surrender)
	else:
		Look.button(buttons, "Leave, for good" if feed.is_alive() else "Leave", NetZone.leave_zone)
	if feed.is_alive() and not feed.is_coop() and NetMatch.phase != "running":
		Look.button(buttons, "Leave, for good", NetZone.leave_zone)


func _ready() -> void:
	Display.focus(_resume)
	get_tree().paused = not NetZone.in_zone


func _exit_tree() -> void:
	get_tree().paused = false


func _ask_for_pause() -> void:
	pause_wanted.emit()
	closed.emit()


## A player who surrenders before they leave keeps the place that they have played for.
func _surrender() -> void:
	NetMatch.command("surrender")
	closed.emit()
