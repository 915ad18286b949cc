extends "res://support/case.gd"
## The game's own .proto, named by a project setting.

const SETTING = "deltaplan_net/contract"
const PATH = "user://game.proto"
const ADDITIONS = """syntax = "proto3";
package deltaplan.v1;

// Дым за крылом
message Smoke { uint32 puffs = 1; string tint = 2; }
enum Harness { HARNESS_UNSPECIFIED = 0; HARNESS_POD = 1; }
enum PilotPhase { PILOT_PHASE_SWIM = 8; }
message PilotState {
  int32 flaps = 20;
  Harness harness = 21;
  Smoke smoke = 22;
  optional Smoke flare = 23;
  optional double vario_ms = 24;
  repeated int32 scores = 25;
  bytes badge = 26;
  Vec3 wind = 27;
}
"""
const TYPES = """syntax = "proto2";
enum Harness { POD = 1; NONE = 0; }
message Cargo { required int32 kg = 1; }
message PilotState {
  map<int32, int32> gates = 20;
  map<bool, string> lit = 21;
  map<uint64, uint64> owners = 22;
  oneof target { string friend_name = 23; int32 gate = 24; }
  optional uint64 world_id = 25;
  optional bytes blob = 26;
  optional int32 lives = 27 [default = 3];
  optional string motto = 28 [default = "up"];
  optional double trim = 29 [default = 0.5];
  optional bool is_new = 30 [default = true];
  optional Harness harness = 31;
  optional Harness spare = 32 [default = NONE];
  optional Cargo cargo = 33;
}
"""


func _exit_tree():
	ProjectSettings.set_setting(SETTING, "")


func use_contract(bytes):
	var file = FileAccess.open(PATH, FileAccess.WRITE)
	file.store_buffer(bytes)
	file.close()
	ProjectSettings.set_setting(SETTING, PATH)


## A state as it reads after a trip from one new client through a relay to another.
func relayed(state):
	var pilots = await zone_of(2, address_of(new_server()))
	expect(pilots[0].send("pilotState", state), "sent")
	return (await take(pilots[1], "pilotState")).data


func test_new_fields_get_their_defaults():
	use_contract(ADDITIONS.to_utf8_buffer())
	var state = await relayed({})
	expect_eq([state.flaps, state.harness, state.scores], [0, "HARNESS_UNSPECIFIED", []])
	expect_eq([state.smoke, state.flare], [{"puffs": 0, "tint": ""}, null])
	expect_eq([state.varioMs, state.badge, state.wind.x], [NAN, "", 0.0])
	expect_eq([state.colors, state.pos.y, state.wing], [null, 0.0, ""], "built-in fields")


func test_new_fields_and_values_keep_their_types():
	use_contract(ADDITIONS.to_utf8_buffer())
	var given = {"flaps": 2, "harness": 1, "phase": 8, "flare": {"puffs": 3}, "varioMs": 0}
	given.merge({"scores": PackedInt32Array([4, 5]), "badge": "AQI=", "wind": Vector3.UP})
	var state = await relayed(given)
	expect_eq([state.flaps, state.harness, state.phase], [2, "HARNESS_POD", "PILOT_PHASE_SWIM"])
	expect_eq([state.flare, state.varioMs], [{"puffs": 3, "tint": ""}, 0.0])
	expect_eq([state.scores, state.badge, state.wind.y], [[4, 5], "AQI=", 1.0])


func test_new_fields_are_checked_when_sent():
	use_contract(ADDITIONS.to_utf8_buffer())
	var ends = await client_and_wire()
	expect_error("smoke.puffs")
	expect_eq(ends[0].send("pilotState", {"smoke": {"puffs": -1}}), false)


func test_maps_oneofs_and_uint64_keep_their_meaning_through_a_round_trip():
	use_contract(TYPES.to_utf8_buffer())
	var given = {"gates": {7: 1, -1: 2}, "lit": {true: "on"}, "owners": {-2: -3}, "gate": 0}
	given.merge({"worldId": "18000000000000000000", "blob": "_-", "lives": 0, "cargo": {"kg": 0}})
	var state = await relayed(given)
	expect_eq([state.gates, state.lit, state.owners], [{-1: 2, 7: 1}, {true: "on"}, {-2: -3}])
	expect_eq([state.gate, state.friendName, state.lives, state.blob], [0, null, 0, "/w=="])
	expect_eq(String.num_uint64(state.worldId), "18000000000000000000")
	expect_eq(await relayed(state), state, "sent on")


func test_proto2_defaults_are_used():
	use_contract(TYPES.to_utf8_buffer())
	var state = await relayed({})
	expect_eq([state.lives, state.motto, state.trim, state.isNew], [3, "up", 0.5, true])
	expect_eq([state.harness, state.spare, state.gate], ["POD", "NONE", null])


func test_what_the_types_forbid_is_refused():
	use_contract(TYPES.to_utf8_buffer())
	var ends = await client_and_wire()
	var mistakes = {
		"gates.a key": {"gates": {"abc": 1}},
		"two spellings": {"gates": {7: 1, "07": 2}},
		"oneof target": {"friendName": "Bob", "gate": 4},
		"cargo.kg: is required": {"cargo": {}},
	}
	for cause in mistakes:
		expect_error(cause)
		expect_eq(ends[0].send("pilotState", mistakes[cause]), false, cause)


func test_what_proto2_cannot_mean_here_is_refused_with_its_line():
	var mistakes = {
		"line 2: PilotState.id can't be required": "required int32 id = 20;",
		"line 2: the default of ceiling": "optional float ceiling = 20 [default = inf];",
		"line 2: the default of mode": "optional ControlMode mode = 20 [default = FAST];",
	}
	for cause in mistakes:
		var source = 'syntax = "proto2";\nmessage PilotState { %s }' % mistakes[cause]
		use_contract(source.to_utf8_buffer())
		expect_error(cause)
		new_client()


func test_a_new_message_type_travels_both_ways():
	var source = "message Chat { string line = 1; int32 room = 2; }\n"
	source += "message Envelope { oneof msg { Chat chat = 52; } }"
	use_contract(('syntax = "proto3";\n' + source).to_utf8_buffer())
	var ends = await client_and_wire()
	ends[0].send("chat", {"line": "hi"})
	ends[1].say("chat", (await take(ends[1], "chat")).data)
	expect_eq((await take(ends[0], "chat")).data, {"line": "hi", "room": 0})


func test_built_in_fields_keep_their_rules_when_listed_again():
	var source = "message PilotState { WingColors colors = 10; Vec3 pos = 5; bool lit = 20; }"
	use_contract(('syntax = "proto3";\n' + source).to_utf8_buffer())
	var state = await relayed({"t": 1})
	expect_eq([state.colors, state.pos.x, state.lit, state.t], [null, 0.0, false, 1.0])


func test_the_file_reads_the_same_however_it_was_saved():
	var windows = ADDITIONS.replace("\n", "\r\n")
	var ascii = ADDITIONS.replace("Дым за крылом", "@")
	var code_page = ascii.to_utf8_buffer()
	code_page[code_page.find(ord("@"))] = 0xC4
	var savings = {
		"CRLF": windows.to_utf8_buffer(),
		"CR": ADDITIONS.replace("\n", "\r").to_utf8_buffer(),
		"UTF-8 with a mark": PackedByteArray([0xEF, 0xBB, 0xBF]) + windows.to_utf8_buffer(),
		"UTF-16": PackedByteArray([0xFF, 0xFE]) + windows.to_utf16_buffer(),
		"a comment in a code page": code_page,
		"tabs and no last newline": ADDITIONS.replace("  ", "\t").strip_edges().to_utf8_buffer(),
	}
	use_contract(ADDITIONS.to_utf8_buffer())
	var wanted = await relayed({"flaps": 1})
	for saving in savings:
		use_contract(savings[saving])
		expect_eq(await relayed({"flaps": 1}), wanted, saving)


func test_a_mistake_is_reported_with_its_line_and_the_built_in_contract_stays():
	var mistakes = [
		"message Zone { int32 tide = 20 }",
		"message Zone { string month = 5; }",
		"message Zone { int32 month = 40; }",
		"message Zone { int32 tide = 1; }",
		"message Zone { Tide tide = 20; }",
		"enum ControlMode { CONTROL_MODE_AUTO = 1; }",
		"extend Zone { int32 tide = 20; }",
	]
	var built_in = await relayed({})
	for index in mistakes.size():
		var padding = "\n".repeat(index)
		var start = 'syntax = "proto3";\nmessage PilotState { int32 flaps = 20; }\n' + padding
		use_contract((start + mistakes[index]).to_utf8_buffer())
		expect_error("line %d" % (3 + index))
		expect_eq(await relayed({}), built_in, mistakes[index])


func test_a_missing_file_is_reported():
	ProjectSettings.set_setting(SETTING, "res://absent.proto")
	expect_error("res://absent.proto")
	expect_eq((await relayed({"t": 1})).t, 1.0)
