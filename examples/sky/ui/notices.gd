class_name Notices
extends CanvasLayer
## Quiet lines in a corner about who came, who went, what they say and how the connection is.

const SHOWN_S := 5.0
const MAX_SHOWN := 5
## A stall leaves out states once, and a thin link goes on doing so.
const THIN_CHECKS := 4
const CHECK_S := 2.0

var _stack: VBoxContainer
var _reconnecting: PanelContainer
## A pilot who has left is no longer in `NetZone.peers`.
var _names: Dictionary[String, String] = {}
var _thinned := 0
## The checks in a row that have found states left out.
var _thin_checks := 0


func _init() -> void:
	layer = 2
	_stack = Look.column(Look.screen(self))
	Look.pin(_stack, Vector2(1.0, 0.0))
	_reconnecting = _add_line("")
	NetZone.zone_entered.connect(_on_zone_entered)
	NetZone.peer_joined.connect(_on_peer_joined)
	NetZone.peer_left.connect(_on_peer_left)
	NetZone.peer_away.connect(_about.bind("%s lost the connection. Their place is kept."))
	NetZone.peer_returned.connect(_about.bind("%s is back."))
	NetZone.host_changed.connect(_on_host_changed)
	NetZone.isolation_changed.connect(_on_isolation_changed)
	NetZone.announce_failed.connect(_on_announce_failed)
	var timer := Timer.new()
	timer.wait_time = CHECK_S
	timer.autostart = true
	timer.timeout.connect(_check_link)
	add_child(timer)


func _process(_delta: float) -> void:
	_reconnecting.visible = NetZone.is_reconnecting
	if _reconnecting.visible:
		var label: Label = _reconnecting.get_child(0).get_child(0).get_child(0)
		label.text = tr("Reconnecting… Keep flying.")


## What a pilot says comes with the `color` of their wing.
func post(text: String, color := Color.TRANSPARENT) -> void:
	if _stack.get_child_count() > MAX_SHOWN:
		_stack.get_child(1).free()
	var line := _add_line(text, color)
	var fade := line.create_tween()
	fade.tween_property(line, "modulate:a", 0.0, 0.6).set_delay(SHOWN_S)
	fade.tween_callback(line.queue_free)


func _add_line(text: String, color := Color.TRANSPARENT) -> PanelContainer:
	var line := PanelContainer.new()
	line.size_flags_horizontal = Control.SIZE_SHRINK_END
	var row := Look.row(Look.card(line, 0.62, 11.0))
	if color.a > 0.0:
		Look.swatch(row, color)
	Look.label(row, text, 16)
	_stack.add_child(line)
	return line


func _check_link() -> void:
	var stats: Dictionary = NetClient.get_stats()
	var thinned: int = stats.thinned_states_in + stats.thinned_states_out
	_thin_checks = _thin_checks + 1 if thinned > _thinned else 0
	_thinned = thinned
	if _thin_checks == THIN_CHECKS:
		post(tr("The connection is slow. Wings may move less smoothly."))


func _about(id: String, sentence: String) -> void:
	post(tr(sentence) % _names.get(id, tr("Pilot")))


func _on_zone_entered(_code: String) -> void:
	_names.clear()
	for peer: Dictionary in NetZone.peers.values():
		_names[peer.id] = peer.name


func _on_peer_joined(peer: Dictionary) -> void:
	_names[peer.id] = peer.name
	_about(peer.id, "%s joined.")


func _on_peer_left(id: String) -> void:
	_about(id, "%s left.")
	_names.erase(id)


func _on_host_changed(id: String, is_me: bool) -> void:
	if is_me:
		post(tr("You are the host now."))
	else:
		_about(id, "%s is the host now.")


func _on_isolation_changed(is_isolated: bool) -> void:
	if is_isolated:
		post(tr("Nobody else can be reached. You fly on alone until they can."))


func _on_announce_failed(_text: String) -> void:
	post(tr("Friends nearby will not see this zone. Check your network."))
