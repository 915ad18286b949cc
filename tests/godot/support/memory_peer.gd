extends RefCounted
## One end of a plug-in transport that lives in memory.

enum { CONNECTING, OPEN, CLOSING, CLOSED }

## Shared by both ends: `state` and `close_code`.
var link = {"state": OPEN, "close_code": -1}
var incoming = []
var outgoing = []
var polls = 0
## The code of each call of `close` on this end, and how many other calls came after the first.
var closes = []
var uses_after_close = 0
var used_off_the_main_thread = false
## Called inside every method, like a peer that looks at the node which is calling it.
var on_use = Callable()
var on_close = Callable()


## The far end of this one.
func other_end():
	var other = get_script().new()
	other.link = link
	other.incoming = outgoing
	other.outgoing = incoming
	return other


func poll():
	_note_use()
	polls += 1


func get_state():
	_note_use()
	return link.state


func pop_text():
	_note_use()
	return incoming.pop_front()


func send_text(text):
	_note_use()
	if link.state != OPEN:
		return ERR_UNAVAILABLE
	outgoing.append(text)
	return OK


func close(code):
	_note_use()
	closes.append(code)
	if link.state != CLOSED:
		link.state = CLOSED
		link.close_code = code
	if on_close.is_valid():
		on_close.call()


func get_close_code():
	return link.close_code


func _note_use():
	uses_after_close += closes.size()
	if OS.get_thread_caller_id() != OS.get_main_thread_id():
		used_off_the_main_thread = true
	if on_use.is_valid():
		on_use.call()
