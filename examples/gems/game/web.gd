class_name Web
extends Node
## What the game fetches over HTTP: tickets from its backend, and standings from the zone's server.

const TIMEOUT_S := 10.0
const MAX_BYTES := 1 << 20
const LEADERBOARD_ROWS := 8


## The backend's URL for tickets. Without one, matches on a worker are played but not ranked.
static func ticket_url() -> String:
	return Launch.value("tickets")


## Returns whether the backend has given one. A real backend would know the player by their login.
func show_ticket(player_name: String) -> bool:
	var code: String = NetZone.code
	var ticket := await _fetch(ticket_url(), {"player": player_name, "zone": code})
	return ticket != "" and NetZone.code == code and NetMatch.set_ticket(ticket)


## The match's `record` and its leaderboard's `standings`, or {} if the server doesn't give them.
func fetch_ranking(match_id: String) -> Dictionary:
	var url: String = NetClient.make_url(NetClient.address).get_slice("?", 0)
	var routes := "http%s/v1/" % url.trim_prefix("ws").trim_suffix(NetClient.WS_PATH)
	var record := _parsed(await _fetch(routes + "matches/" + match_id, {}))
	if record.is_empty():
		return {}
	var query := {"rules": record.rules, "version": record.version, "mode": record.mode}
	query.merge({"team_size": int(record.team_size), "limit": LEADERBOARD_ROWS})
	query.order = "score" if record.rules == CoopRules.NAME else "wins"
	var page := _parsed(await _fetch(routes + "leaderboard", query))
	return {"record": record, "standings": page.standings} if page else {}


func _fetch(url: String, query: Dictionary) -> String:
	var request := HTTPRequest.new()
	request.timeout = TIMEOUT_S
	request.body_size_limit = MAX_BYTES
	add_child(request)
	var answer := []
	if request.request(url + "?" + HTTPClient.new().query_string_from_dict(query)) == OK:
		answer = await request.request_completed
	request.queue_free()
	var is_sound: bool = answer and answer[1] == HTTPClient.RESPONSE_OK
	return (answer[3] as PackedByteArray).get_string_from_utf8() if is_sound else ""


func _parsed(text: String) -> Dictionary:
	var json := JSON.new()
	return json.data if json.parse(text) == OK and json.data is Dictionary else {}
