extends NetMatchRules
## A tower defence whose state takes 33 KB at the size 1. At any size 40 enemies move.

const ENEMIES := 40

## What the ticks of all instances have taken, which is no work of the layer's.
static var ticking_us := 0


func _info() -> Dictionary:
	return {"name": "siege", "min_players": 2}


func _setup() -> void:
	state.merge({"gold": 1000, "wave": 3, "towers": {}, "enemies": {}})
	for id: int in 60 + 82 * (options.size - 1):
		var tower := {"cell": Vector2i(id % 30, id), "kind": "arrow", "owner": id % 2, "level": 1}
		tower.merge({"hp": 200, "range": 3.5, "damage": 12, "reload": 20, "aim": "first"})
		tower.merge({"kills": 0, "spent": 50, "built_at": id, "is_on": true, "upgrades": [1, 0]})
		tower.merge({"target": -1, "shots": 0})
		state.towers[id] = tower
	for id: int in ENEMIES:
		var enemy := {"position": Vector2(id, 0), "hp": 100, "kind": "runner", "speed": 0.05}
		state.enemies[id] = enemy.merged({"armour": 2, "bounty": 5, "lane": id % 3, "slow": 0})


func _tick() -> void:
	var began := Time.get_ticks_usec()
	for enemy: Dictionary in state.enemies.values():
		enemy.position += Vector2(enemy.speed, 0.01)
	state.enemies[tick % ENEMIES].hp -= 1
	ticking_us += Time.get_ticks_usec() - began


func do_upgrade(_slot: int, id: int) -> Dictionary:
	state.towers[id].level += 1
	state.gold -= 1
	return accept()


## A tick on request, for measuring with no pause between views.
func do_step(_slot: int) -> Dictionary:
	if state:
		_tick()
	return accept()


func do_clear(_slot: int) -> Dictionary:
	state.clear()
	return accept()
