class_name Dialog
extends Control
## A card in the middle of the screen, and never larger than it. Its body scrolls where it has to.

const MARGIN := 6.0
## A field that is being typed in moves up to here, since a phone's keyboard may cover all below.
const TYPING_HEIGHT := 40.0

var body: Control
## It stays in sight below the body.
var footer: Control

var _width: float
## How far the card has moved up for the keyboard.
var _rise := 0.0
var _card := PanelContainer.new()
var _scroll: ScrollContainer


func _init(width: float, veil := 0.0) -> void:
	_width = width
	var shade := ColorRect.new()
	shade.color = Color(Look.NIGHT, veil)
	shade.visible = veil > 0.0
	for control: Control in [self, shade]:
		control.set_anchors_preset(PRESET_FULL_RECT)
	add_child(shade)
	add_child(_card)
	_card.theme_type_variation = "Card"
	var column := Look.column(_card)
	body = Look.list(column, 0.0)
	body.remove_theme_constant_override("separation")
	footer = Look.column(column)
	_scroll = body.get_parent()
	for changed: Signal in [resized, body.minimum_size_changed, _card.minimum_size_changed]:
		changed.connect(_fit)
	Display.follow(self, func() -> void: _keep_field_in_sight.call_deferred())


func _input(event: InputEvent) -> void:
	if event is not InputEventScreenTouch or event.is_pressed():
		return
	var field := get_viewport().gui_get_focus_owner() as LineEdit
	if field and not field.get_global_rect().has_point(event.position):
		field.release_focus()
	# Only now, or the card would move under the finger.
	_keep_field_in_sight.call_deferred()


## A field that rises above a phone's keyboard.
func add_field(parent: Control, placeholder: String, text := "") -> LineEdit:
	var field: LineEdit = Look.target(parent, LineEdit.new())
	field.placeholder_text = placeholder
	field.text = text
	field.text_submitted.connect(_keep_field_in_sight.unbind(1), CONNECT_DEFERRED)
	return field


func _fit() -> void:
	var room := size - Vector2.ONE * 2.0 * MARGIN
	var frame := _card.get_theme_stylebox("panel").get_minimum_size().y
	var gap := get_theme_constant("separation", "VBoxContainer")
	var spare := room.y - frame - gap - footer.get_combined_minimum_size().y
	_scroll.custom_minimum_size.y = clampf(spare, 0.0, body.get_combined_minimum_size().y)
	_card.size = Vector2(minf(_width, room.x), 0.0)
	_card.position = ((size - _card.size) / 2.0 + Vector2.UP * _rise).round()


func _keep_field_in_sight() -> void:
	if not is_inside_tree():
		return
	var field := get_viewport().gui_get_focus_owner() as LineEdit
	if field and field.is_editing() and Display.is_touch:
		_rise = maxf(field.global_position.y + _rise - TYPING_HEIGHT, 0.0)
	else:
		_rise = 0.0
	_fit()
