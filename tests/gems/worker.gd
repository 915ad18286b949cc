extends Node
## The benchmark's worker. Its matches begin where bots have built for 15 rounds, and that round's
## wave runs again and again. For each cue it prints the time that the rules have taken so far.

const ROUND = 15
const SLOTS = 4
const MIDGAME = """extends %s
func _info():
	return super().merged({"version": "midgame"}, true)
func _setup():
	state = bytes_to_var(Engine.get_meta(NAME))
func _tick():
	var began = Time.get_ticks_usec()
	super()
	Engine.set_meta("rules_us", Engine.get_meta("rules_us") + Time.get_ticks_usec() - began)
func _view(slot):
	var began = Time.get_ticks_usec()
	var view = super(slot)
	Engine.set_meta("rules_us", Engine.get_meta("rules_us") + Time.get_ticks_usec() - began)
	return view
func _end_wave():
	state.wave_began = tick
	for board in state.boards:
		board.merge({"spawned": 0, "lives": Board.LIVES}, true)
"""
const REHEARSAL = """extends %s
func roll(key, n):
	return str(key).md5_buffer().decode_u32(0) %% n
"""

var _cues = 0


## The autoload connects in its first frame, which is after this.
func _ready():
	Engine.set_meta("rules_us", 0)
	for base in ["CoopRules", "SurvivorRules"]:
		var rules = _compile(REHEARSAL % base).new()
		# Building takes seconds, so the first worker leaves its state in the scratch project.
		var path = "res://%s.state" % rules.NAME
		if not FileAccess.file_exists(path):
			FileAccess.open(path, FileAccess.WRITE).store_buffer(var_to_bytes(_rehearse(rules)))
		Engine.set_meta(rules.NAME, FileAccess.get_file_as_bytes(path))
		NetMatch.add_rules(_compile(MIDGAME % base))


func _process(_delta):
	if FileAccess.file_exists(OS.get_environment("DELTAPLAN_CUES").path_join(str(_cues))):
		_cues += 1
		print("in the rules: ", Engine.get_meta("rules_us") / 1e6)


func _compile(source):
	var script = GDScript.new()
	script.source_code = source
	script.reload()
	return script


func _rehearse(rules):
	for _slot in SLOTS:
		rules.players.append({"presence": "present"})
	rules._setup()
	while true:
		for slot in SLOTS:
			while not rules.state.seats[slot].is_resolved:
				var move = Bot.next_move(rules._view(slot), {}, slot)
				if move[0] == "keep":
					move[1][1] = Array(move[1][1], TYPE_VECTOR2I, "", null)
				rules.callv("do_" + move[0], [slot] + move[1])
		if rules.state.round == ROUND:
			break
		rules._begin_round()
	rules.state.wave = Waves.make(ROUND, 0, rules.state.health_factor)
	rules._begin_wave()
	return rules.state
