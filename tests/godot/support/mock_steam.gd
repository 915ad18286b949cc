extends Node
## One user's GodotSteam singleton, with the rules of Valve's headers. All users are children of one
## node, through which they find each other. A broken rule is an error in the log.

signal network_connection_status_changed(connection, info, old_state)
signal lobby_chat_update(lobby, changed_id, making_change_id, chat_state)
signal lobby_data_update(success, lobby, member_id)

enum { NONE, CONNECTING, FINDING_ROUTE, CONNECTED, CLOSED_BY_PEER, PROBLEM_DETECTED_LOCALLY }
enum { RESULT_OK = 1, RESULT_NO_CONNECTION = 3, RESULT_INVALID_STATE = 11 }

const LOBBY = 109775240000000001
const RELIABLE = 8

static var _handles = 0

var id = 0
## Shared by all users: `members`, the owner first, `data`, and `member_data` by user.
var lobby
## This user's ends that it hasn't closed, by handle.
var connections = {}
var dialled = 0
var is_dead = false

var _has_relay_access = false
var _listener = 0
var _callbacks = []

# gdlint: disable=function-name,max-public-methods


func _process(_delta):
	var due = _callbacks
	_callbacks = []
	for callback in due:
		if not is_dead:
			callv("emit_signal", callback)


static func new_lobby():
	return {"members": [], "data": {}, "member_data": {}}


func enter_lobby():
	lobby.members.append(id)
	_tell_members(["lobby_chat_update", LOBBY, id, id, 1])


## The machine is gone, and Steam has given it up.
func die():
	is_dead = true
	for end in connections.values():
		_end(end.other, PROBLEM_DETECTED_LOCALLY, 4001)
	lobby.members.erase(id)
	_tell_members(["lobby_chat_update", LOBBY, id, id, 4])


func getSteamID():
	return id


func initRelayNetworkAccess():
	_has_relay_access = true


func createListenSocketP2P(_port, options):
	_check_use(options)
	_handles += 1
	_listener = _handles
	return _listener


func closeListenSocket(socket):
	_require(socket == _listener, "an unknown listen socket is closed")
	_listener = 0


func connectP2P(remote_id, _port, options):
	_check_use(options)
	dialled += 1
	var near = _new_end(remote_id, 0)
	var remote = _user(remote_id)
	if is_dead or remote == null or remote.is_dead or remote._listener == 0:
		_end([self, near.handle], PROBLEM_DETECTED_LOCALLY, 5003)
	else:
		var far = remote._new_end(id, remote._listener)
		far.other = [self, near.handle]
		near.other = [remote, far.handle]
	return near.handle


func acceptConnection(handle):
	var end = _own(handle)
	if end.get("connection_state") != CONNECTING or end.listen_socket == 0:
		return RESULT_INVALID_STATE
	_change(end, CONNECTED)
	end.other[0]._change(_find(end.other), CONNECTED)
	return RESULT_OK


func closeConnection(handle, reason, _debug, lingers):
	_require(reason >= 1000 and reason <= 2999, "the reason %d is not an application's" % reason)
	var end = _own(handle)
	if end.get("connection_state") == CONNECTED and not lingers:
		_find(end.other).get("inbox", []).clear()
	if not is_dead:
		_end(end.get("other"), CLOSED_BY_PEER, reason)
	return connections.erase(handle)


func getConnectionInfo(handle):
	return _own(handle).duplicate()


func sendMessageToConnection(handle, data: PackedByteArray, flags):
	_require(flags & RELIABLE != 0, "a frame is sent unreliably")
	var end = _own(handle)
	if end.get("connection_state") != CONNECTED:
		return {"result": RESULT_NO_CONNECTION}
	if not is_dead:
		_find(end.other).get("inbox", []).append({"payload": data})
	return {"result": RESULT_OK}


func receiveMessagesOnConnection(handle, limit):
	var end = _own(handle)
	var messages = end.inbox.slice(0, limit)
	end.inbox = end.inbox.slice(limit)
	return messages


func getNumLobbyMembers(_lobby):
	return lobby.members.size()


func getLobbyMemberByIndex(_lobby, index):
	return lobby.members[index]


func getLobbyOwner(_lobby):
	return lobby.members[0]


func getLobbyData(_lobby, key):
	return lobby.data.get(key, "")


func setLobbyData(_lobby, key, value: String):
	if not is_dead:
		_require(id == getLobbyOwner(LOBBY), "only the owner writes a lobby's data")
		lobby.data[key] = value
		_tell_members(["lobby_data_update", 1, LOBBY, LOBBY])


func getLobbyMemberData(_lobby, member, key):
	return lobby.member_data.get([member, key], "")


func setLobbyMemberData(_lobby, key, value: String):
	lobby.member_data[[id, key]] = value


func _check_use(options):
	_require(_has_relay_access, "InitRelayNetworkAccess comes first")
	var rates = [options.get(10, 0), options.get(11, 0)]
	_require(rates[0] == rates[1] and rates[0] > 256 << 10, "both send rates are raised alike")


func _new_end(remote_id, listener):
	_handles += 1
	var end = {"handle": _handles, "identity": remote_id, "listen_socket": listener, "inbox": []}
	connections[_handles] = end.merged({"connection_state": NONE, "end_reason": 0, "other": null})
	_change(connections[_handles], CONNECTING)
	return connections[_handles]


func _change(end, state):
	var old_state = end.connection_state
	end.connection_state = state
	_callbacks.append(["network_connection_status_changed", end.handle, end.duplicate(), old_state])


## A `place` is `[user, handle]`.
func _find(place):
	return place[0].connections.get(place[1], {}) if place and is_instance_valid(place[0]) else {}


func _end(place, state, reason):
	var end = _find(place)
	if end.get("connection_state") in [CONNECTING, CONNECTED]:
		end.end_reason = reason
		place[0]._change(end, state)


func _own(handle):
	_require(handle in connections, "the connection %d is used after its close" % handle)
	return connections.get(handle, {})


func _user(steam_id):
	var users = get_parent().get_children().filter(func(user): return user.id == steam_id)
	return users[0] if users else null


func _tell_members(callback):
	for member in lobby.members:
		_user(member)._callbacks.append(callback)


func _require(holds, rule):
	if not holds:
		push_error("Steam: " + rule)
