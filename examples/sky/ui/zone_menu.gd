class_name ZoneMenu
extends PanelContainer
## The way in and the pilots. It is also the pause menu, though the world goes on behind it.

signal closed

const ROWS := 8.0
const MAX_ADDRESSES := 3

var _flight: Flight
var _list := GridContainer.new()
var _heights: Dictionary[String, Label] = {}
var _swatches: Dictionary[String, StyleBoxFlat] = {}
var _race: Race
var _turn: Label
var _copy: Button
var _resume: Button
var _race_button: Button


func _init(flight: Flight, race: Race) -> void:
	_flight = flight
	_race = race
	var column := Look.card(self, 0.85, 28.0)
	column.custom_minimum_size.x = 460.0
	if NetZone.is_invited_only:
		Look.centered(column, tr("Only invited friends can join"), 24, Look.ACCENT)
	else:
		_add_code(column)
	_copy = Look.button(column, tr("Copy invitation"), _on_copy)
	NetZone.invitation_changed.connect(_on_invitation_changed.unbind(1))
	_list.add_theme_constant_override("h_separation", 36)
	column.add_child(_list)
	column.add_child(HSeparator.new())
	_turn = Look.centered(column, "", 17, Look.ACCENT)
	_resume = Look.button(column, tr("Fly"), closed.emit)
	var others := Look.row(column)
	_race_button = Look.button(others, "", _on_race)
	Look.button(others, tr("Leave zone"), NetZone.leave_zone)
	NetZone.peer_joined.connect(_list_pilots.unbind(1))
	NetZone.peer_left.connect(_list_pilots.unbind(1))
	NetZone.leader_changed.connect(_list_pilots.unbind(2))
	_list_pilots()


func _ready() -> void:
	_resume.grab_focus()


func _process(_delta: float) -> void:
	_turn.text = QueueAdvice.about(_flight.turn)
	_turn.visible = not _turn.text.is_empty()
	_race_button.text = _race_caption()
	_race_button.disabled = _race.is_on() and not (_race.is_racing() or _race.can_be_called())
	for id in _heights:
		_swatches[id].bg_color = _flight.color_of(id)
		var pilot: Dictionary = NetPilots.sample(id)
		if id == NetZone.my_id:
			_heights[id].text = Look.metres(_flight.player.glider.position.y)
		elif NetZone.is_away(id):
			_heights[id].text = tr("away")
		else:
			_heights[id].text = Look.metres(pilot.pos.y) if pilot else "…"


func _add_code(column: Control) -> void:
	var advice := tr("Tell your friends this code")
	if NetZone.needs_password:
		advice = tr("Tell your friends this code and the password")
	Look.centered(column, advice, 18, Look.MUTED)
	Look.centered(column, NetZone.code, 88, Look.ACCENT)
	if NetZone.is_hosting() and not _own_addresses().is_empty():
		var addresses := tr("You host at %s") % ", ".join(_own_addresses())
		Look.centered(column, addresses, 15, Look.MUTED)


func _on_copy() -> void:
	DisplayServer.clipboard_set(NetZone.invitation)
	_copy.text = tr("Copied. Paste it into a chat.")


func _on_invitation_changed() -> void:
	_copy.text = tr("Copy the new invitation")


func _race_caption() -> String:
	if _race.is_racing():
		return tr("Give up the race")
	if _race.is_calling():
		return tr("Back out of the race") if _race.has_joined else tr("Join the race")
	return tr("Call a race")


func _on_race() -> void:
	if _race.is_racing():
		_race.racer.retire("gave_up")
	else:
		_race.call_or_join()
	closed.emit()


## For a friend whose list does not show the zone.
func _own_addresses() -> PackedStringArray:
	var addresses := PackedStringArray()
	for ip in IP.get_local_addresses():
		if not (":" in ip or ip.begins_with("127.") or ip.begins_with("169.254.")):
			addresses.append("%s:%d" % [ip, NetZone.get_server().port])
	return addresses.slice(0, MAX_ADDRESSES)


func _list_pilots() -> void:
	Look.clear(_list)
	_heights.clear()
	_swatches.clear()
	_list.columns = ceili(NetZone.peers.size() / ROWS)
	for peer: Dictionary in NetZone.peers.values():
		var row := Look.row(_list)
		row.size_flags_horizontal = SIZE_EXPAND_FILL
		_swatches[peer.id] = Look.swatch(row, _flight.color_of(peer.id))
		Look.label(row, peer.name)
		var roles := PackedStringArray()
		if peer.id == NetZone.my_id:
			roles.append(tr("you"))
		if peer.id == NetZone.leader_id:
			roles.append(tr("leader"))
		Look.label(row, ", ".join(roles), 15, Look.MUTED).size_flags_horizontal = SIZE_EXPAND_FILL
		_heights[peer.id] = Look.figure(row, 80.0)
