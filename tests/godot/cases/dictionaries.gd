extends "res://support/case.gd"
## Dictionaries to wire text and back.

const ORIGIN = {"x": 0.0, "y": 0.0, "z": 0.0}

var client
var wire


## The Dictionary that the client makes of this body.
func received(type, body_text):
	await connect_once()
	wire.peer.send_text('{"%s":%s}' % [type, body_text])
	return (await take(client, type)).data


## The letter that the client makes of this Dictionary.
func sent(type, data):
	await connect_once()
	expect(client.send(type, data), "send accepts it")
	return await take(wire, type)


func connect_once():
	if client == null:
		var ends = await client_and_wire()
		client = ends[0]
		wire = ends[1]


func test_an_empty_state_has_every_default():
	var defaults = {
		"pilotId": "",
		"isBot": false,
		"name": "",
		"t": 0.0,
		"pos": ORIGIN,
		"rot": {"x": 0.0, "y": 0.0, "z": 0.0, "w": 0.0},
		"vel": ORIGIN,
		"phase": "PILOT_PHASE_UNSPECIFIED",
		"wing": "",
		"colors": null,
		"controlMode": "CONTROL_MODE_UNSPECIFIED",
		"pilotRel": null,
	}
	expect_eq(await received("pilotState", "{}"), defaults)


func test_an_empty_zone_has_every_default():
	var forecast = {
		"temperatureC": 0.0,
		"windSpeedKmh": 0.0,
		"windIntoLaunch": false,
		"windFromDeg": 0.0,
		"sky": "",
	}
	var zone = {
		"locationId": "",
		"siteId": "",
		"pickLat": NAN,
		"pickLon": NAN,
		"month": 0,
		"day": 0,
		"startHour": 0.0,
		"forecast": forecast,
		"seed": 0,
		"botsCount": 0,
		"worldKey": "",
		"worldHash": "",
		"startLat": NAN,
		"startLon": NAN,
		"startHeadingDeg": NAN,
	}
	var joined = {"code": "", "zone": zone, "peers": [], "leaderId": ""}
	expect_eq(await received("zoneJoined", "{}"), joined)


func test_defaults_are_not_shared_between_messages():
	var first = await received("pilotState", "{}")
	first.pos.x = 5.0
	expect_eq([first.vel, (await received("pilotState", "{}")).pos], [ORIGIN, ORIGIN])


func test_nested_and_nullable_messages_get_defaults_when_present():
	var state = await received("pilotState", '{"colors":{"sat":1},"pilotRel":{}}')
	expect_eq([state.colors, state.pilotRel], [{"hueDeg": 0.0, "sat": 1.0, "value": 0.0}, ORIGIN])
	var joined = await received("zoneJoined", '{"peers":[{"id":"4"}]}')
	expect_eq(joined.peers, [{"id": "4", "name": "", "joinOrder": 0}])


func test_numbers_keep_their_type_and_their_digits():
	var body = '{"zone":{"pickLat":0,"month":7,"startHour":13,"forecast":{"windFromDeg":12.3}}}'
	var zone = (await received("zoneJoined", body)).zone
	expect_eq([zone.pickLat, zone.month, zone.startHour], [0.0, 7, 13.0])
	expect_eq(zone.forecast.windFromDeg, 12.3)


func test_enums_read_as_names():
	var names = {
		'"PILOT_PHASE_TOW"': "PILOT_PHASE_TOW",
		"4": "PILOT_PHASE_FLY",
		'"PILOT_PHASE_DIVE"': "PILOT_PHASE_UNSPECIFIED",
		"77": "PILOT_PHASE_UNSPECIFIED",
	}
	for spelling in names:
		expect_eq((await received("pilotState", '{"phase":%s}' % spelling)).phase, names[spelling])


func test_unknown_keys_arrive_as_plain_json():
	var state = await received("pilotState", '{"pos":{"w":1.5},"trim":{"a":[true,"b",0.5]}}')
	expect_eq([state.pos.w, state.trim], [1.5, {"a": [true, "b", 0.5]}])


func test_an_unknown_message_is_ignored():
	await connect_once()
	wire.say("weatherReport", {"rain": true})
	await received("peerLeft", "{}")
	expect_eq([letters_of(client, "weatherReport"), client.error_texts], [[], []])


func test_engine_types_stand_for_messages_and_ints_for_floats_and_enums():
	var state = {
		&"t": 2,
		&"wing": &"sport",
		"pos": Vector3(1, 2, 3),
		"vel": {"y": -1},
		"rot": Quaternion(0.5, 0.5, 0.5, 0.5),
		"phase": 4,
		"controlMode": "CONTROL_MODE_PENDULUM",
	}
	var on_the_wire = {
		"t": 2.0,
		"wing": "sport",
		"pos": {"x": 1.0, "y": 2.0, "z": 3.0},
		"vel": {"y": -1.0},
		"rot": {"x": 0.5, "y": 0.5, "z": 0.5, "w": 0.5},
		"phase": "PILOT_PHASE_FLY",
		"controlMode": "CONTROL_MODE_PENDULUM",
	}
	expect_eq((await sent("pilotState", state)).data, on_the_wire)


func test_any_kind_of_array_is_a_list():
	var typed: Array[String] = ["1", "bot-2"]
	for queue in [["1", &"bot-2"], typed, PackedStringArray(typed)]:
		expect_eq((await sent("zoneState", {"queue": queue})).data, {"queue": ["1", "bot-2"]})


func test_defaults_null_and_nan_are_left_out():
	var zone = {"pickLat": NAN, "pickLon": 0.0, "siteId": "", "day": 0, "forecast": null}
	zone.merge({"mood": null, "depth": NAN})
	expect_eq((await sent("createZone", {"zone": zone})).data, {"zone": {"pickLon": 0.0}})


func test_a_received_dictionary_can_be_sent_again():
	var zone = (await received("zoneJoined", '{"zone":{"seed":9,"pickLat":51.25}}')).zone
	var again = (await sent("createZone", {"zone": zone})).data.zone
	expect_eq([again.seed, again.pickLat, again.has("pickLon")], [9.0, 51.25, false])


func test_rounded_numbers_stay_short():
	var position = Vector3(1234.5612, -0.0712, 98.7).snappedf(0.01)
	var state = {
		"t": snappedf(61.23449, 0.001), "pos": position, "vel": {"x": snappedf(8.347, 0.01)}
	}
	var text = (await sent("pilotState", state)).text
	var numbers = RegEx.create_from_string("-?[0-9.]+").search_all(text)
	var spelled = numbers.map(func(found): return found.get_string())
	spelled.sort()
	expect_eq(spelled, ["-0.07", "1234.56", "61.234", "8.35", "98.7"], text)


func test_unknown_keys_leave_as_plain_json():
	var trim = {"on": true, "steps": [1, 2.5, "max"], &"deep": {"er": "да"}}
	var letter = await sent("pilotState", {"trim": trim})
	expect_eq(letter.data.trim, {"on": true, "steps": [1.0, 2.5, "max"], "deep": {"er": "да"}})


## A plain Dictionary is read in place, and a typed one takes the contract's general check.
func test_a_state_leaves_alike_by_each_way_of_reading_it():
	var frozen = {"pilotId": "", "name": "🪂", "t": -0.0}
	frozen.make_read_only()
	var typed: Dictionary[String, float] = {"x": 1.5, "y": 0.0}
	var states = [
		{},
		{"t": 0, "name": "", "colors": null, "pilotRel": Vector3.ZERO, "pos": {"x": null}},
		{"isBot": true, "pilotId": "bot-1", "name": 'Аня "\\\n', "wing": &"sport", "phase": 4},
		{"pos": typed, "rot": Quaternion(0.1, 0.2, 0.3, 0.9), "vel": {&"z": -2}},
		{"colors": {"hue_deg": 20, "sat": 0.5}, "control_mode": "CONTROL_MODE_PENDULUM"},
		{"t": 1e9, "pos": {"x": -0.0, "y": 1e-7}},
		{"t": 0.1 + 0.2},
		frozen,
	]
	for state in states:
		var short = (await sent("pilotState", state)).data
		var long = (await sent("pilotState", state.merged({"trim": true}))).data
		expect_eq(short.merged({"trim": true}), long)
		var general: Dictionary[String, Variant] = {}
		general.assign(state)
		expect_eq(short, (await sent("pilotState", general)).data)
