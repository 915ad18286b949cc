extends VBoxContainer
## The lobby's page inside a zone: the way in for friends, the roster, and the leader's controls.

@warning_ignore_start(
	"inferred_declaration",
	"return_value_discarded",
	"shadowed_global_identifier",
	"unsafe_call_argument"
)

signal closed
signal searched

const Readiness := preload("readiness.gd")
const Widgets := preload("widgets.gd")
const Words := preload("words.gd")

var extras: Control

var _zone: NetZoneNode
var _readiness: Readiness
var _invitation: Control
var _advice: Label
var _code: Label
var _copy: Button
var _roster: Control
var _switches: Control
var _lock: CheckBox
var _public: CheckBox
var _hint: Label
var _start: Button
var _primary: Button
## The invitation that is on the clipboard.
var _copied: String = ""
## The player whose Kick has been pressed once. A kick can't be taken back, so it needs two.
var _id_to_kick: String = ""


func _init(zone: NetZoneNode, readiness: Readiness) -> void:
	_zone = zone
	_readiness = readiness
	size_flags_horizontal = SIZE_EXPAND_FILL
	_invitation = Widgets.column(self)
	_advice = Widgets.label(_invitation, "", &"NetLobbyHint")
	var row := Widgets.row(_invitation)
	_code = Widgets.label(row, "", &"NetLobbyTitle")
	_code.autowrap_mode = TextServer.AUTOWRAP_OFF
	_code.size_flags_horizontal = SIZE_FILL
	_copy = Widgets.button(row, "", _copy_invitation)
	_copy.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
	_roster = Widgets.column(self)
	_switches = Widgets.row(self)
	_lock = Widgets.switch(_switches, "Lock", zone.set_locked)
	_public = Widgets.switch(_switches, "Public", _set_public)
	extras = Widgets.column(self)
	_hint = Widgets.label(self, "", &"NetLobbyHint")
	var buttons := Widgets.row(self)
	Widgets.button(buttons, "Leave", readiness.leave).name = "Leave"
	_start = Widgets.button(buttons, "Start", readiness.start)
	_primary = Widgets.button(buttons, "", _go_on)
	_primary.theme_type_variation = &"NetLobbyPrimary"
	var names: Dictionary[String, Control] = {
		"Copy": _copy,
		"Roster": _roster,
		"Lock": _lock,
		"Public": _public,
		"Start": _start,
		"Play": _primary
	}
	for key: String in names:
		names[key].name = key


func refresh() -> void:
	var is_in_charge := _zone.is_leader() and not _readiness.is_from_queue
	_show_invitation()
	_show_roster(is_in_charge)
	_switches.visible = is_in_charge
	_lock.set_pressed_no_signal(_zone.is_locked)
	_public.set_pressed_no_signal(_zone.is_public)
	_public.visible = not _zone.is_invited_only and not _zone.is_hosting()
	_start.visible = is_in_charge and _readiness.is_gathering()
	_start.disabled = not _readiness.can_start()
	_primary.text = Words.say(_primary_text())
	_hint.text = _hint_text()
	_hint.visible = _hint.text != ""


func _show_invitation() -> void:
	_invitation.visible = _zone.in_zone and not _readiness.is_from_queue
	_code.text = _zone.code
	_code.visible = not _zone.is_invited_only
	var advice := "Tell your friends this code."
	if _zone.is_locked:
		advice = "The game is locked. Nobody else can join."
	elif _zone.is_invited_only:
		advice = "Only invited friends can join."
	elif _zone.needs_password:
		advice = "Tell your friends this code and the password."
	_advice.text = Words.say(advice)
	_copy.text = Words.say("Copied" if _copied == _zone.invitation else "Copy invitation")


func _show_roster(can_kick: bool) -> void:
	var stale := _roster.get_children()
	for peer: Dictionary in _zone.peers.values():
		var key := str(peer.id).md5_text()
		var row: Control = (
			_roster.get_node(key) if _roster.has_node(key) else _add_row(key, peer.id)
		)
		stale.erase(row)
		var player: Label = row.get_child(0)
		var notes: Label = row.get_child(1)
		var kick: Button = row.get_child(2)
		player.text = peer.name
		notes.text = ", ".join(_notes_on(peer.id).map(Words.say))
		kick.visible = can_kick and peer.id != _zone.my_id
		kick.text = Words.say("Sure?" if peer.id == _id_to_kick else "Kick")
	for row: Node in stale:
		_roster.remove_child(row)
		row.queue_free()


## A name is cut off where its room ends, so that none can bend the layout.
func _add_row(key: String, id: String) -> Control:
	var row := Widgets.row(_roster)
	row.name = key
	var player := Widgets.label(row, "")
	var notes := Widgets.label(row, "", &"NetLobbyHint")
	player.autowrap_mode = TextServer.AUTOWRAP_OFF
	player.text_overrun_behavior = TextServer.OVERRUN_TRIM_ELLIPSIS
	notes.autowrap_mode = TextServer.AUTOWRAP_OFF
	notes.size_flags_horizontal = SIZE_FILL
	var kick := Widgets.button(row, "", _kick.bind(id))
	kick.name = "Kick"
	kick.size_flags_horizontal = SIZE_FILL
	kick.focus_exited.connect(func() -> void: _id_to_kick = "")
	return row


func _notes_on(id: String) -> Array[String]:
	var notes: Dictionary[String, bool] = {
		"you": id == _zone.my_id,
		"leader": id == _zone.leader_id,
		"ready": _readiness.is_gathering() and _readiness.is_ready(id),
		"away": _zone.is_away(id),
	}
	return notes.keys().filter(func(note: String) -> bool: return notes[note])


func _primary_text() -> String:
	if _readiness.is_over() and _zone.in_zone:
		return "Play again" if _readiness.is_playing() or _readiness.is_from_queue else "Ready"
	if _readiness.is_gathering():
		return "Not ready" if _readiness.is_ready(_zone.my_id) else "Ready"
	return "Back" if _readiness.is_playing() else "Play"


func _hint_text() -> String:
	if not _readiness.is_gathering():
		return ""
	if _readiness.time_left() < INF:
		return Words.say("The game starts in %d s.") % ceili(_readiness.time_left())
	if _zone.is_leader() and _readiness.can_start():
		return ""
	return Words.say("The game can start once the players are ready.")


func _go_on() -> void:
	if _readiness.is_over() and _readiness.is_from_queue:
		searched.emit()
	elif _readiness.is_playing() and not (_readiness.is_over() and _zone.in_zone):
		closed.emit()
	else:
		_readiness.set_ready(not _readiness.is_ready(_zone.my_id))


func _copy_invitation() -> void:
	DisplayServer.clipboard_set(_zone.invitation_link)
	_copied = _zone.invitation
	refresh()


func _set_public(is_on: bool) -> void:
	_zone.set_public(is_on)


func _kick(id: String) -> void:
	if id == _id_to_kick:
		_zone.kick(id, Words.ERRORS.KICKED)
	_id_to_kick = "" if id == _id_to_kick else id
	refresh()
