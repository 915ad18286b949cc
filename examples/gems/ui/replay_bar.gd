class_name ReplayBar
extends PanelContainer
## Runs a replay's clock, and has its controls.

signal closed

const SPEEDS: Array[int] = [1, 2, 4, 8]
const SKIP_S := 10.0

var _replay: NetReplay
var _slider: HSlider
var _clock: Label
var _note: Label
var _pause: Button
var _pace: Button
var _speed := SPEEDS[0]
var _is_paused := false


func _init(replay: NetReplay) -> void:
	_replay = replay
	var column := Look.column(self, 0)
	var top := Look.row(column)
	_note = Look.label(top, "", 15, Look.ACCENT)
	_clock = Look.caption(top, "", 15, Look.MUTED)
	_slider = Look.target(column, HSlider.new())
	_slider.focus_mode = FOCUS_NONE
	_slider.max_value = replay.duration
	_slider.step = 0.0
	_slider.value_changed.connect(func(seconds: float) -> void: _replay.time = seconds)
	var row := Look.row(column)
	Look.tool(row, "Close", closed.emit)
	Look.tool(row, "−10 s", _skip.bind(-SKIP_S))
	_pause = Look.tool(row, "", _toggle_pause, true)
	_pause.custom_minimum_size.x = 64.0
	Look.tool(row, "+10 s", _skip.bind(SKIP_S))
	_pace = Look.tool(row, "", _change_speed)


func _process(delta: float) -> void:
	if not _is_paused:
		_replay.time += delta * _speed
	_slider.set_value_no_signal(_replay.time)
	_clock.text = "%s / %s" % [Words.clock(_replay.time), Words.clock(_replay.duration)]
	_note.text = "Replay · a new lobby is open" if NetMatch.phase == "lobby" else "Replay"
	_pause.text = "Again" if _has_ended() else "Play" if _is_paused else "Pause"
	_pace.text = ("×%d" if Display.is_small else "Speed ×%d") % _speed


func _unhandled_key_input(event: InputEvent) -> void:
	if event.is_action_pressed("ui_accept"):
		_toggle_pause()


func _has_ended() -> bool:
	return _replay.time >= _replay.duration


func _toggle_pause() -> void:
	_is_paused = not _is_paused and not _has_ended()
	if _has_ended():
		_replay.time = 0.0


func _skip(seconds: float) -> void:
	_replay.time += seconds


func _change_speed() -> void:
	_speed = SPEEDS[(SPEEDS.find(_speed) + 1) % SPEEDS.size()]
