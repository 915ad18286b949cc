extends RefCounted
## The few kinds of control that the lobby is made of. Each keeps its English for a new locale.

@warning_ignore_start(
	"inferred_declaration", "return_value_discarded", "shadowed_global_identifier"
)

const Words := preload("words.gd")

## The least width and height of whatever a finger must hit.
const TARGET: float = 44.0
const _ENGLISH: StringName = &"_net_english"


static func row(parent: Node) -> Control:
	return add(parent, HBoxContainer.new())


static func column(parent: Node) -> Control:
	return add(parent, VBoxContainer.new())


static func label(parent: Node, english: String, variation: StringName = &"") -> Label:
	var control: Label = add(parent, Label.new())
	control.theme_type_variation = variation
	control.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
	control.vertical_alignment = VERTICAL_ALIGNMENT_CENTER
	set_text(control, english)
	return control


static func button(parent: Node, english: String, pressed: Callable) -> Button:
	var control: Button = _target(parent, Button.new(), english)
	# It may remove the button, to which the end of a touch has yet to be delivered.
	control.pressed.connect(pressed, CONNECT_DEFERRED)
	return control


static func switch(parent: Node, english: String, toggled: Callable) -> CheckBox:
	var control: CheckBox = _target(parent, CheckBox.new(), english)
	control.toggled.connect(toggled)
	return control


static func field(parent: Node, english: String) -> LineEdit:
	var control: LineEdit = _target(parent, LineEdit.new(), english)
	control.select_all_on_focus = true
	return control


## A finger that drags the control scrolls what is around it.
static func add(parent: Node, control: Control) -> Control:
	control.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	control.mouse_filter = Control.MOUSE_FILTER_PASS
	parent.add_child(control)
	return control


## For a field it is the placeholder.
static func set_text(control: Control, english: String) -> void:
	if english:
		control.set_meta(_ENGLISH, english)
		control.set(&"placeholder_text" if control is LineEdit else &"text", Words.say(english))


static func retranslate(root: Node) -> void:
	for control: Control in root.find_children("", "Control", true, false):
		set_text(control, str(control.get_meta(_ENGLISH, "")))


static func _target(parent: Node, control: Control, english: String) -> Control:
	control.custom_minimum_size = Vector2.ONE * TARGET
	set_text(control, english)
	return add(parent, control)
