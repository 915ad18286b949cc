extends RefCounted
## One end of a connection on Steam's Networking Sockets, through GodotSteam.

enum State { CONNECTING, OPEN, CLOSING, CLOSED }
## `ESteamNetworkingConnectionState`
enum SteamState { NONE, CONNECTING, FINDING_ROUTE, CONNECTED, CLOSED_BY_PEER }

## `k_EResultOK`. The addon takes any result but Godot's `OK`, which is 0, for a failure.
const RESULT_OK := 1
## `k_nSteamNetworkingSend_ReliableNoNagle`
const RELIABLE_NO_NAGLE := 9
## Steam gives a game the reasons from 1000 to 2999, so the close codes from 4000 travel lower.
const PRIVATE_CODE_OFFSET := 2000

var _steam: Object
var _connection: int
var _messages: Array = []


func _init(steam: Object, connection: int) -> void:
	_steam = steam
	_connection = connection


## Steam works on a thread of its own.
func poll() -> void:
	pass


func get_state() -> int:
	match _steam.getConnectionInfo(_connection).get("connection_state"):
		SteamState.CONNECTING, SteamState.FINDING_ROUTE:
			return State.CONNECTING
		SteamState.CONNECTED:
			return State.OPEN
	return State.CLOSED


## Steam keeps what has arrived until this end closes.
func pop_text() -> Variant:
	if _messages.is_empty():
		_messages = _steam.receiveMessagesOnConnection(_connection, 64)
	if _messages.is_empty():
		return null
	var payload: PackedByteArray = _messages.pop_front().payload
	return payload.get_string_from_utf8()


func send_text(text: String) -> Error:
	var bytes := text.to_utf8_buffer()
	var sent: Dictionary = _steam.sendMessageToConnection(_connection, bytes, RELIABLE_NO_NAGLE)
	return OK if sent.get("result") == RESULT_OK else FAILED


## This also frees a connection that has ended. Without lingering, the last frames would be lost.
func close(code: int) -> void:
	var reason := code - PRIVATE_CODE_OFFSET if code >= 4000 else code
	_steam.closeConnection(_connection, reason, "", true)


func get_close_code() -> int:
	var info: Dictionary = _steam.getConnectionInfo(_connection)
	var reason: int = info.get("end_reason", 0)
	if info.get("connection_state") != SteamState.CLOSED_BY_PEER or reason >= 3000:
		return -1
	return reason + PRIVATE_CODE_OFFSET if reason >= 2000 else reason
