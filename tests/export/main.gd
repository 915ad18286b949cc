extends Node
## The exported game. Ann hosts, Bob finds her on the LAN, and each waits for the other's states.

const HEIGHTS = {"Ann": 100, "Bob": 200}

var pilot = OS.get_cmdline_user_args()[0]
var raw_state = {}

# By path, because the project is first opened before these autoloads exist.
@onready var client = $/root/NetClient
@onready var discovery = $/root/LanDiscovery
@onready var zone = $/root/NetZone
@onready var pilots = $/root/NetPilots


func _ready():
	print("is a release export: ", OS.has_feature("template_release"))
	if $/root/NetLibrary.problem:
		zone.create({}, pilot)
		print("plays alone: ", (await zone.zone_error)[0] == "CONNECT_FAILED" and not zone.in_zone)
		get_tree().quit()
		return
	if OS.get_cmdline_user_args()[-1].ends_with(".replay"):
		exchange_replays()
		get_tree().quit()
		return
	client.message.connect(_on_message)
	zone.zone_entered.connect(func(code): print("entered zone ", code))
	zone.zone_error.connect(func(_code, text): push_error(text))
	zone.announce_failed.connect(push_error)
	if pilot == "Ann":
		zone.create({}, pilot)
	else:
		discovery.start_listening()
		while discovery.zones.is_empty():
			await discovery.zones_changed
		var found = discovery.zones[0]
		zone.join(found.code, pilot, "%s:%d" % [found.address, found.port])

	var id = (await pilots.pilot_appeared)[0]
	while raw_state.is_empty() or pilots.sample(id).name.is_empty():
		await get_tree().process_frame
	var other = pilots.sample(id)
	# Nobody sends `flaps`, so only game.proto can have supplied it.
	print("sees %s at %d m with flaps %s" % [other.name, other.pos.y, raw_state.get("flaps")])

	while not FileAccess.file_exists(OS.get_environment("DELTAPLAN_CUES").path_join("close")):
		await get_tree().process_frame
	get_tree().quit()


## Checks the replay that the last argument names, if there is one, and then writes its own there.
func exchange_replays():
	var path = OS.get_cmdline_user_args()[-1]
	var matches = $/root/NetMatch
	if FileAccess.file_exists(path):
		var checked = matches.check_replay(FileAccess.get_file_as_bytes(path))
		print("checked: ", checked.text, checked.hash)
	var steps = [
		[0, "launch", [2, [1, 2]]], 200, [1, "launch", [3.5, [7]]], [1, "launch", [1, [0.5]]], 400
	]
	var run = matches.simulate("orbits", 2, steps)
	FileAccess.open(path, FileAccess.WRITE).store_buffer(run.replay)
	print("answers: ", ",".join(run.answers.map(func(answer): return answer.reason)))
	print("played: ", run.text, run.result.hash)


func _process(_delta):
	var position = Vector3(0, HEIGHTS[pilot], 0)
	pilots.set_local_state(position, Quaternion.IDENTITY, Vector3.ZERO, "FLY", "wing")


func _on_message(type, data, _from_id):
	if type == "pilotState":
		raw_state = data
