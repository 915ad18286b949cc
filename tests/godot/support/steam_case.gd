extends "res://support/zone_case.gd"
## The base of the cases whose pilots are users of a mock Steam.

const MockSteam = preload("res://support/mock_steam.gd")

var lobby = MockSteam.new_lobby()
## Outside the case, so that Steam outlives the nodes that use it.
var users = Node.new()
var next_id = 76561198000000001


func _ready():
	get_tree().root.add_child.call_deferred(users)
	get_tree().root.move_child.call_deferred(users, 0)


func new_user(is_member = true):
	var steam = MockSteam.new()
	steam.id = next_id
	steam.lobby = lobby
	next_id += 1
	users.add_child(steam)
	if is_member:
		steam.enter_lobby()
	return steam


## All pilots share this process's factories, so each sets its own just before its client runs.
func use_factory(pilot, factory):
	var switch = Switch.new()
	switch.process_priority = pilot.client.process_priority
	switch.act = func(): Client.register_transport("steam", factory)
	pilot.add_child(switch)
	pilot.move_child(switch, 0)
	switch.act.call()


func hosts_among(pilots):
	return pilots.filter(func(pilot): return pilot.zone.is_hosting())


## Waits until each pilot sees just these, and one of them hosts.
func wait_until_together(pilots):
	var is_settled = func(pilot):
		var present = pilot.zone.peer_ids().filter(func(id): return not pilot.zone.is_away(id))
		return not pilot.zone.is_reconnecting and present == ids_of(pilots)
	var holds = func(): return pilots.all(is_settled) and hosts_among(pilots).size() == 1
	await wait_until(holds, "%d pilots with one host" % pilots.size())


## A guest's address reaches the others in a snapshot, and no signal says so. It comes before the
## leader's later states.
func wait_for_snapshots(pilots):
	for pilot in pilots:
		pilot.client.letters.clear()
	for pilot in pilots:
		await wait_until(func(): return letters_of(pilot.client, "zoneState").size() > 2, "states")


class Switch:
	extends Node
	var act

	func _process(_delta):
		act.call()
