class_name NetLobby
extends CanvasLayer
## A ready screen that gets players into a zone, and shows who is there.
##
## Add it to the main scene, and start the game on [signal started]. During play it shrinks to a
## button with the zone's code, which opens it again, as Escape and a gamepad's Start do. Its texts
## are translated in the context "NetLobby", and Russian comes with it.

## The game should begin, or a latecomer should join it.
signal started
## The game is over for this player, who has left the zone or waits for the next round.
signal stopped

@warning_ignore_start(
	"inferred_declaration", "return_value_discarded", "shadowed_global_identifier"
)

const Card := preload("lobby/card.gd")
const EntryPage := preload("lobby/entry_page.gd")
const Entering := preload("lobby/entering.gd")
const Readiness := preload("lobby/readiness.gd")
const Widgets := preload("lobby/widgets.gd")
const Words := preload("lobby/words.gd")
const ZonePage := preload("lobby/zone_page.gd")

## Countdowns and a broken link have no signal, and are looked at this often.
const _REFRESH_S: float = 0.25

## The heading. If it is empty, the project's name stands there.
@export var title: String = ""
## It goes over the project's theme. Besides the usual controls it may style the type variations
## NetLobbyCard, NetLobbyTitle, NetLobbyHint, NetLobbyError and NetLobbyPrimary.
@export var theme: Theme
## The relay that the field for the server begins with. Empty means the LAN, or in a browser the
## server of the page.
@export var server_address: String = ""
## The name that its field begins with. Empty means the last one, or else one that is made up.
@export var player_name: String = ""
## What [method NetZoneNode.create] gets.
@export var zone_parameters: Dictionary = {}
## Whether all begin together, once they are ready and the leader starts. If not, each player begins
## when they like. A match always waits.
@export var waits_for_all: bool = false
## Your own controls, which are moved onto the first page.
@export var entry_extras: Control
## Your own controls, which are moved below the roster.
@export var zone_extras: Control

@export_group("Match")
## With a name, the lobby opens matches of those rules.
@export var rules_name: String = ""
## What [method NetMatchNode.open] gets.
@export var match_options: Dictionary = {}
## Whether a worker of the server runs them.
@export var is_on_worker: bool = false
## Whether only players with a ticket may play them. Call [method NetMatchNode.set_ticket] yourself.
@export var needs_ticket: bool = false
## Whether the lobby offers to find strangers through the server's queue.
@export var offers_queue: bool = false
## One of the rules' modes, for the queue.
@export var queue_mode: String = ""
## Whether the queue's matches change ratings.
@export var is_rated: bool = false

## True from [signal started] until [signal stopped].
var is_playing: bool:
	get:
		return _is_playing
## Whether the lobby covers the game. Write it to open or close it during play.
var is_open: bool:
	get:
		return _is_open or not _is_playing
	set(value):
		_is_open = value
		_refresh()

var _is_playing: bool = false
var _is_open: bool = false
var _zone: NetZoneNode
var _card: Card
var _entering: Entering
var _readiness: Readiness
var _entry_page: EntryPage
var _zone_page: ZonePage
var _waiting_page: Control
var _waiting_text: Label


func _ready() -> void:
	_zone = get_node(^"/root/NetZone")
	var matches: NetMatchNode = get_node_or_null(^"/root/NetMatch") if rules_name else null
	if matches and matches.is_worker:
		set_process_unhandled_input(false)
		return
	process_mode = PROCESS_MODE_ALWAYS
	Words.add_translations()
	_entering = Entering.new(_zone, matches)
	_readiness = Readiness.new(_zone, matches, waits_for_all, _open_match)
	_card = Card.new(
		theme, title if title else str(ProjectSettings.get_setting("application/config/name"))
	)
	_entry_page = EntryPage.new(
		_zone, player_name, server_address, matches != null and offers_queue
	)
	_zone_page = ZonePage.new(_zone, _readiness)
	_waiting_page = Widgets.column(_card.body)
	_waiting_text = Widgets.label(_waiting_page, "")
	Widgets.button(_waiting_page, "Cancel", _entering.cancel).name = "Cancel"
	_card.body.add_child(_entry_page)
	_card.body.add_child(_zone_page)
	for child: Node in [_entering, _readiness, _card]:
		add_child(child)
	if entry_extras:
		entry_extras.reparent(_entry_page.extras, false)
	if zone_extras:
		zone_extras.reparent(_zone_page.extras, false)
	_connect_parts()
	_refresh()
	await _accept(_zone.page_invitation)


func _unhandled_input(event: InputEvent) -> void:
	var button := event as InputEventJoypadButton
	var pressed := button.button_index if button and button.pressed else JOY_BUTTON_INVALID
	var goes_back := event.is_action_pressed("ui_cancel") or (pressed == JOY_BUTTON_B and is_open)
	if goes_back and _entering.is_busy():
		_entering.cancel()
	elif (goes_back or pressed == JOY_BUTTON_START) and _is_playing:
		is_open = not is_open
	else:
		return
	get_viewport().set_input_as_handled()


func _connect_parts() -> void:
	var timer := Timer.new()
	add_child(timer)
	timer.start(_REFRESH_S)
	for changed: Signal in [
		timer.timeout, _entering.changed, _readiness.changed, _card.retranslated
	]:
		changed.connect(_refresh)
	_card.opened.connect(func() -> void: is_open = true)
	_zone_page.closed.connect(func() -> void: is_open = false)
	_zone_page.searched.connect(_search)
	_entry_page.created.connect(_create)
	_entry_page.joined.connect(_join)
	_entry_page.searched.connect(_search)
	_entry_page.failed.connect(_entering.fail)
	_entering.failed.connect(_entry_page.point_at)
	_zone.page_invitation_changed.connect(_accept)


func _create() -> void:
	if await _entering.create(zone_parameters, _entry_page.player_name(), _entry_page.server()):
		_readiness.open_match()


func _join(code: String, address: String) -> void:
	await _entering.join(code, _entry_page.player_name(), address)


func _accept(invitation: String) -> void:
	if invitation and invitation != _zone.invitation:
		await _join(invitation, "")


func _search() -> void:
	_zone.leave_zone()
	var queue: Array = [rules_name, queue_mode, is_rated]
	_readiness.is_from_queue = await _entering.search(
		queue, _entry_page.player_name(), _entry_page.server()
	)


func _open_match(matches: NetMatchNode) -> void:
	matches.open(rules_name, match_options, is_on_worker, needs_ticket)


func _refresh() -> void:
	if not _card:
		return
	var was_playing := _is_playing
	_is_playing = _readiness.is_playing()
	_is_open = _is_open and _is_playing == was_playing
	var page: Control = _entry_page
	if _entering.is_busy():
		page = _waiting_page
		_waiting_text.text = _entering.progress()
	elif _zone.in_zone or _is_playing:
		page = _zone_page
		if is_open:
			_zone_page.refresh()
	_card.show_page(page if is_open else null, _zone.code)
	_card.show_error(_entering.error())
	_card.show_notice(_notice())
	if _is_playing and not was_playing:
		started.emit()
	elif was_playing and not _is_playing:
		stopped.emit()


func _notice() -> String:
	if _zone.is_reconnecting or _readiness.is_recovering():
		return Words.say("Reconnecting…")
	return Words.say("Looking for the other players…") if _zone.is_isolated else ""
