extends "res://support/match_case.gd"
## The base of the screens' cases: starts the whole game, presses its keys and reads its labels.
##
## Options: `language`; `shots`, a folder for a picture of each screen (this needs a window).

const LAN = "127.255.255.255"
const ALOFT = Vector3(-300, 700, -500)

var game


func _ready():
	NetZone.leave_zone()
	Engine.max_fps = 30
	# Only the pictures are drawn, so that a software renderer keeps up.
	RenderingServer.render_loop_enabled = false
	NetZone.broadcast_address = LAN
	NetZone.host_migration = true
	NetZone.password = ""
	var settings = Settings.new()
	settings.pilot_name = "Аня" if options.get("language") == "ru" else "Ann"
	settings.address = ""
	settings.bots = 2
	settings.is_muted = false
	settings.language = options.get("language", "en")
	settings.save()


func start_game():
	if game:
		game.free()
	game = adopt(load("res://main.tscn").instantiate())
	await get_tree().process_frame


## Starts the game and creates a zone, which leaves its menu open.
func create_game():
	await start_game()
	await choose("Create")
	await see(tr("Tell your friends this code"))


## The game's first node of this class.
func part(type):
	return game.find_children("*", type, true, false)[0]


func flight():
	return part("Flight")


func race():
	return part("Race")


func phase():
	return flight().player.glider.phase


func hold(key, pressed, is_echo = false, letter = 0):
	var event = InputEventKey.new()
	event.keycode = key
	event.physical_keycode = key
	event.unicode = letter
	event.pressed = pressed
	event.echo = is_echo
	Input.parse_input_event(event)
	Input.flush_buffered_events()


func press(key):
	hold(key, true)
	hold(key, false)
	await get_tree().process_frame
	await get_tree().process_frame


## Replaces the text of the focused field.
func type(text):
	get_viewport().gui_get_focus_owner().select_all()
	await press(KEY_BACKSPACE)
	for letter in text:
		hold(KEY_NONE, true, false, letter.unicode_at(0))
	await get_tree().process_frame


## The caption of the focused button, or the placeholder of the focused field.
func focused():
	var control = get_viewport().gui_get_focus_owner()
	if control is LineEdit:
		return control.placeholder_text
	return control.text if control is Button else ""


func tab_to(caption):
	for _stop in 20:
		if focused() == tr(caption):
			return
		await press(KEY_TAB)
	fail("Tab never reaches " + caption)


func choose(caption):
	await tab_to(caption)
	await press(KEY_ENTER)


## The text of every visible label and button, from top to bottom.
func texts():
	var controls = game.find_children("*", "Control", true, false)
	var shown = controls.filter(func(control): return control.is_visible_in_tree())
	var captioned = shown.filter(func(control): return control is Label or control is Button)
	return captioned.map(func(control): return control.text)


func see(text):
	if not await wait_until(func(): return text in texts(), '"%s" on the screen' % text):
		print("the screen: ", texts())


func shoot(title):
	if options.has("shots"):
		await get_tree().process_frame
		RenderingServer.force_draw()
		var file = "%s-%s.png" % [title, TranslationServer.get_locale()]
		get_viewport().get_texture().get_image().save_png(options.shots.path_join(file))


## Another game in this process, which can be found on the loopback LAN.
func new_friend():
	var friend = new_pilot()
	friend.zone.broadcast_address = LAN
	friend.body.pos = LaunchSite.spot(NetZone.peers.size())
	return friend


func friend_joins(pilot_name, address = address_of(NetZone.get_server())):
	return await joiner(NetZone.code, address, pilot_name, new_friend())


## The match node of a friend who joins.
func rival_joins(pilot_name, address = address_of(NetZone.get_server())):
	var friend = new_friend()
	var node = new_match(friend)
	await joiner(NetZone.code, address, pilot_name, friend)
	return node


func put(friend, new_phase, position = ALOFT):
	friend.body = Pilot.new_body(position, new_phase)
	var is_shown = func():
		var sample = NetPilots.sample(friend.zone.my_id)
		return sample.get("phase") == new_phase and absf(sample.pos.x - position.x) < 1.0
	await wait_until(is_shown, "a friend's " + new_phase)
