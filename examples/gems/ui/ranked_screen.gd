class_name RankedScreen
extends Dialog
## The ladder of Last Survivor, this player's last duels, and the search for the next.

signal closed

const ROWS := 6
const WAITS := {
	"players": "Looking for an opponent",
	"friends": "Waiting for your friends",
	"worker": "Waiting for room on the server",
	"penalty": "Pausing after the match that you missed",
	"start": "Found one. Starting",
}

var _ladder: Control
var _history: Control
var _status: Label
var _search: Button


func _init() -> void:
	super(860.0)
	Look.heading(body, "Ranked duels", 32, Look.ACCENT)
	var halves := Look.halves(body)
	_ladder = Look.column(halves, 5)
	_history = Look.column(halves, 5)
	_status = Look.heading(footer, "", 16)
	var buttons := Look.row(footer)
	Look.button(buttons, "Back", _close)
	_search = Look.button(buttons, "", toggle_search, true)
	NetMatch.search_changed.connect(_on_search_changed)


func _ready() -> void:
	Display.focus(_search)
	_show_status("", Look.MUTED)
	_list_ladder()
	_list_history()


func toggle_search() -> void:
	if NetMatch.is_searching:
		NetMatch.cancel_search()
		return
	var search: Variant = NetMatch.find_match(SurvivorRules.NAME, SurvivorRules.DUEL, true)
	_show_status("Connecting…", Look.MUTED)
	var outcome: Dictionary = await search
	var is_calm: bool = outcome.ok or outcome.error == NetMatch.ERROR_CANCELLED
	_show_status("" if is_calm else Words.of_search_error(outcome), Look.BAD)


func _list_ladder() -> void:
	Look.table_row(_ladder, ["", "Ladder", "Rating"], Look.MUTED)
	var page: Dictionary = await NetMatch.get_ladder(
		SurvivorRules.NAME, SurvivorRules.DUEL, 0, ROWS
	)
	var is_own_apart: bool = page.own and page.own not in page.standings
	for row: Dictionary in page.standings + ([page.own] if is_own_apart else []):
		var color := Look.ACCENT if row == page.own else Look.TEXT
		Look.table_row(_ladder, ["%d." % row.rank, row.name, row.rating], color)
	var size_text := "%s on it." % Words.count(page.player_count, "player")
	Look.paragraph(_ladder, size_text if page.ok else Words.of_search_error(page))


func _list_history() -> void:
	Look.table_row(_history, ["", "Your last duels", "Change"], Look.MUTED)
	var page: Dictionary = await NetMatch.get_history(0, ROWS)
	for result: Dictionary in page.results:
		if result.rating_change != null and not result.is_void:
			var names := PackedStringArray()
			for player: Dictionary in result.players:
				names.append(player.name)
			var color := Look.GOOD if result.place == 1 else Look.TEXT
			Look.table_row(
				_history, ["", " against ".join(names), "%+d" % result.rating_change], color
			)
	if page.ok and _history.get_child_count() == 1:
		Look.paragraph(_history, "None yet.")


func _show_status(text: String, color: Color) -> void:
	_status.text = text
	_status.modulate = color
	_status.visible = text != ""
	_search.text = "Cancel" if NetMatch.is_searching else "Find an opponent"


func _close() -> void:
	NetMatch.cancel_search()
	closed.emit()


func _on_search_changed(status: Dictionary) -> void:
	var text := "%s… %s" % [WAITS[status.waiting_for], Words.clock(status.waited_s)]
	if status.waiting_for == "players":
		text += " · %d in the queue" % status.players
	if status.waiting_for == "players" and status.usual_wait_s >= 0.0:
		text += " · usually %s" % Words.clock(status.usual_wait_s)
	_show_status(text, Look.MUTED)
