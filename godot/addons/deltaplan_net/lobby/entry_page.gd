extends VBoxContainer
## The lobby's first page: who plays, and the ways into a zone.

@warning_ignore_start(
	"inferred_declaration", "return_value_discarded", "shadowed_global_identifier"
)

signal created
signal joined(code: String, address: String)
signal searched
signal failed(code: String, text: String)

const Widgets := preload("widgets.gd")
const Words := preload("words.gd")
const ZoneList := preload("zone_list.gd")

const MEMORY: String = "user://deltaplan_net/lobby.cfg"
const MEMORY_FORMAT: int = 1
const NAME_LENGTH: int = 20

var extras: Control

var _zone: NetZoneNode
var _given_address: String
var _name: LineEdit
var _server: LineEdit
var _password: LineEdit
var _invited_only: CheckBox
var _code: LineEdit
var _keypad := GridContainer.new()
## The last way of joining, to be tried again once a password is typed.
var _retry := Callable()


func _init(zone: NetZoneNode, given_name: String, address: String, offers_queue: bool) -> void:
	_zone = zone
	_given_address = address
	size_flags_horizontal = SIZE_EXPAND_FILL
	_add_identity(given_name, address)
	var access := Widgets.row(self)
	_password = Widgets.field(access, "Password, if any")
	_password.name = "Password"
	_password.secret = true
	_password.virtual_keyboard_type = LineEdit.KEYBOARD_TYPE_PASSWORD
	_password.text_submitted.connect(_try_again.unbind(1))
	_invited_only = Widgets.switch(access, "Invited only", _on_invited_only)
	_invited_only.size_flags_horizontal = SIZE_FILL
	var create := Widgets.button(self, "Host a game", _go.bind(created.emit))
	create.name = "Host"
	create.theme_type_variation = &"NetLobbyPrimary"
	if offers_queue:
		Widgets.button(self, "Find a match", _go.bind(searched.emit)).name = "Find"
	_add_code()
	var list := ZoneList.new(zone, server)
	list.chosen.connect(_join)
	list.failed.connect(failed.emit)
	add_child(list)
	extras = Widgets.column(self)


func _input(event: InputEvent) -> void:
	if event.is_pressed() and event is not InputEventAction:
		_keypad.visible = event is InputEventJoypadButton or event is InputEventJoypadMotion


func player_name() -> String:
	return _name.text if _name.text.strip_edges() else Words.say("Player")


## In a browser, which can't host, an empty field means the server of the page.
func server() -> String:
	if _server.text.strip_edges() or not OS.has_feature("web"):
		return _server.text.strip_edges()
	var page := JavaScriptBridge.get_interface("location")
	return "%s://%s" % ["wss" if page.get("protocol") == "https:" else "ws", page.get("host")]


## Gives the keys to the field that can mend this error.
func point_at(error: String) -> void:
	var fields: Dictionary[String, LineEdit] = {
		"PASSWORD_NEEDED": _password,
		"WRONG_PASSWORD": _password,
		"BAD_CODE": _code,
		"BAD_INVITATION": _code,
		"BAD_ADDRESS": _server,
		"NO_SERVER": _server,
	}
	if error in fields and is_visible_in_tree():
		fields[error].grab_focus()


func _add_identity(given_name: String, address: String) -> void:
	var memory := ConfigFile.new()
	memory.load(MEMORY)
	_name = Widgets.field(self, "Your name")
	_name.name = "Name"
	_name.max_length = NAME_LENGTH
	var made_up := "%s %d" % [Words.say("Player"), randi_range(10, 99)]
	_name.text = given_name if given_name else str(memory.get_value("player", "name", made_up))
	var hint := "Server" if OS.has_feature("web") else "Server, or empty for this network"
	_server = Widgets.field(self, hint)
	_server.name = "Server"
	_server.virtual_keyboard_type = LineEdit.KEYBOARD_TYPE_URL
	_server.text = address if address else str(memory.get_value("player", "server", ""))


func _add_code() -> void:
	var row := Widgets.row(self)
	_code = Widgets.field(row, "Code or invitation")
	_code.name = "Code"
	_code.text_submitted.connect(_join_by_code.unbind(1))
	for button: Button in [
		Widgets.button(row, "Paste", _paste), Widgets.button(row, "Join", _join_by_code)
	]:
		button.size_flags_horizontal = SIZE_FILL
	row.get_child(1).name = "Paste"
	row.get_child(2).name = "Join"
	# A gamepad has no digits.
	_keypad.columns = 6
	_keypad.visible = false
	add_child(_keypad)
	for digit: String in "1234567890":
		Widgets.button(_keypad, digit, _type.bind(digit)).name = digit
	Widgets.button(_keypad, "Erase", _code.clear)


func _type(digit: String) -> void:
	_code.text += digit


func _paste() -> void:
	_code.text = DisplayServer.clipboard_get()


func _join_by_code() -> void:
	_join(_code.text, server())


func _join(code: String, address: String) -> void:
	_go(joined.emit.bind(code, address))
	_retry = _join.bind(code, address)


func _try_again() -> void:
	if _retry.is_valid():
		_retry.call()


func _on_invited_only(is_on: bool) -> void:
	_password.editable = not is_on


func _go(way: Callable) -> void:
	_retry = Callable()
	_zone.password = _password.text
	_zone.invited_only = _invited_only.button_pressed
	var memory := ConfigFile.new()
	memory.set_value("file", "format", MEMORY_FORMAT)
	memory.set_value("player", "name", _name.text)
	# An address from the game may be gone by the next start.
	memory.set_value("player", "server", "" if _server.text == _given_address else _server.text)
	DirAccess.make_dir_recursive_absolute(MEMORY.get_base_dir())
	memory.save(MEMORY)
	way.call()
