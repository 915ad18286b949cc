extends "res://support/match_case.gd"
## The queue and the ladder. Options: the `address` of a server that allows guests, and its ticket
## `key`.
# suite: own-test

const GUEST_FILE = "user://deltaplan_net/guest.json"


## With no id it is this device's guest.
func new_player(player_name, id = "", pilot = new_pilot()):
	var node = new_match(pilot)
	expect(node.set_player(options.address, player_name, ticket({"sub": id}) if id else ""), "set")
	return node


## Gives an array that gets the outcome.
func search(node, arguments):
	var outcomes = []
	(func(): outcomes.append(await node.find_match.callv(["vault"] + arguments))).call()
	return outcomes


func find_all(nodes, arguments):
	var searches = nodes.map(search.bind(arguments))
	await wait_until(func(): return not [] in searches, "the searches")
	expect_eq(searches.map(func(it): return it[0].error), nodes.map(func(_node): return ""))
	await wait_for_phase(nodes, "running")


func write_guest_file(text):
	DirAccess.make_dir_recursive_absolute(GUEST_FILE.get_base_dir())
	FileAccess.open(GUEST_FILE, FileAccess.WRITE).store_string(text)


func test_a_guest_and_a_ticket_meet_and_read_their_ratings():
	DirAccess.remove_absolute(GUEST_FILE)
	var nodes = [new_player("Ann", "ann"), new_player("Аnn")]
	var statuses = []
	nodes[0].search_changed.connect(func(status): statuses.append(status))
	var first = search(nodes[0], ["duel", true])
	await wait_until(func(): return statuses.size() == 2, "two statuses")
	expect(nodes[0].is_searching and statuses[1].waited_s > 0, "it waits")
	expect_eq([statuses[1].waiting_for, statuses[1].players], ["players", 1])
	expect_eq((await nodes[1].find_match("vault", "duel", true)).ok, true)
	await wait_for_phase(nodes, "running")
	expect(first[0].ok and nodes[0].is_rated and not nodes[0].is_searching, "it has found one")
	expect_eq([statuses[-1].waiting_for, nodes[0].view.purse], ["start", 7])
	expect(nodes[0].players[nodes[1].slot].name.begins_with("Аnn#"), "the later name has a tag")

	var winner = nodes[nodes[0].slot]
	await winner.command("end")
	await wait_for_phase(nodes, "finished")
	var ladder = await winner.get_ladder("vault", "duel")
	var last = (await winner.get_history()).results[0]
	expect_eq([ladder.player_count, ladder.own.rank, ladder.own], [2, 1, ladder.standings[0]])
	expect_eq([last.match_id, last.place], [winner.match_id, 1])
	expect_eq([last.rating, last.rating_change], [ladder.own.rating, ladder.own.rating - 1000])
	expect_eq((await winner.get_history(last.cursor)).results, [])
	expect_eq((await new_player("Ann again").get_history()).results.size(), 1)


func test_a_guest_of_format_1_stays_who_they_are_and_a_damaged_file_is_kept():
	write_guest_file(FileAccess.get_file_as_string("res://support/guest-1.json"))
	var node = new_player("Old")
	await find_all([node], ["pairs"])
	expect_eq(node.players[node.slot].player_id, "guest-db1ce28641619c8288a464d4")
	expect_eq(node.players.filter(func(it): return it.is_computer).size(), 3)

	write_guest_file("{")
	expect_error("is damaged")
	expect(not node.set_player(options.address, "Old"), "it is refused")
	expect_eq(FileAccess.get_file_as_string(GUEST_FILE), "{")


func test_friends_in_a_zone_search_together_and_share_a_team():
	var pilots = await party(2, "")
	var friends = [new_player("Cat", "cat", pilots[0]), new_player("Dan", "dan", pilots[1])]
	var strangers = [new_player("Eve", "eve"), new_player("Fay", "fay")]
	var searches = strangers.map(search.bind(["pairs", true]))
	await find_all(friends, ["pairs", true, true])
	await wait_for_phase(strangers, "running")
	expect(searches[0][0].ok and friends[0].match_id == strangers[0].match_id, "one match")
	expect_eq(friends[0].slot >> 1, friends[1].slot >> 1)


func test_a_search_always_returns():
	var node = new_match(new_pilot())
	expect_error("call set_player first")
	expect_eq((await node.find_match("vault")).error, "NO_PLAYER")
	node = new_player("Gus", "gus")
	var unknown = await node.find_match("vault", "poker")
	expect(unknown.error == "UNKNOWN_MODE" and "duel" in unknown.text, unknown.text)

	var searches = [search(node, ["duel"]), search(node, ["duel"])]
	await node.search_changed
	node.cancel_search()
	searches.append(search(node, ["duel"]))
	await node.search_changed
	node.queue_free()
	await wait_until(func(): return not [] in searches, "the outcomes")
	expect_eq(searches.map(func(it): return it[0].error), ["CANCELLED", "CANCELLED", "CANCELLED"])

	node = new_match(new_pilot())
	for bad in [
		[options.address, ticket({"sub": "hal"}, "another key"), "TICKET_FORGED"],
		[options.address, ticket({"sub": "hal", "zone": "1234"}), "TICKET_FOREIGN"],
		[address_of(new_server()), ticket({"sub": "hal"}), "NO_WORKER"],
		["127.0.0.1:9", ticket({"sub": "hal"}), "CONNECT_FAILED"],
	]:
		node.set_player(bad[0], "Hal", bad[1])
		expect_eq((await node.find_match("vault", "duel")).error, bad[2])
		var ladder = await node.get_ladder("vault", "duel")
		expect_eq([ladder.error, ladder.standings], [bad[2], []])


func test_modes_that_cannot_be_played_are_refused_by_name():
	for bad in [
		['"modes": ["duel"]', "must be a Dictionary of up to 16 modes"],
		['"modes": {"a": {"team": 2}}', "any of the keys teams"],
		['"max_players": 2, "modes": {"a": {"teams": 3}}', "it has 3 slots"],
		['"modes": {"a": {"computers_after_s": 5}}', "needs a _computer_move"],
	]:
		expect_error(bad[1])
		expect(not new_match().add_rules(rules_of("", bad[0])), bad[0])
