extends "res://support/match_case.gd"
## NetMatch with a worker. Options: the server's `address`, and its ticket `key`.
# suite: own-test


func expect_refusal(node, code, text):
	expect_error(text)
	await wait_until(func(): return not node.errors.is_empty(), code)
	expect_eq(node.errors.pop_front()[0], code)


func test_a_bad_ticket_is_refused_by_name_and_a_sound_one_gets_a_slot():
	var pilots = await party(2, options.address)
	var nodes = pilots.map(new_match)
	var ann = {"sub": "ann", "zone": pilots[0].zone.code}
	var now = int(Time.get_unix_time_from_system())
	var first = ticket(ann.merged({"jti": "first"}))
	expect(nodes[0].set_ticket(first) and nodes[0].open("vault", {}, true, true), "open")
	await wait_for_phase(nodes, "lobby")
	await wait_until(func(): return nodes[1].players.size() == 1, "one candidate")
	expect(nodes[1].needs_ticket and nodes[1].is_on_worker and not nodes[1].is_worker, "the flags")

	var bob = ann.merged({"sub": 76561198000000001}, true)
	for bad in [
		[ticket(bob.merged({"exp": now - 60})), "TICKET_EXPIRED", "has expired"],
		[ticket(bob, "another key"), "TICKET_FORGED", "the server's key"],
		[ticket(bob, options.key, "HS512"), "TICKET_FORGED", "isn't signed with HS256"],
		[ticket(bob, "x", "none"), "TICKET_MALFORMED", "no JWT"],
		[ticket({"sub": "bob", "zone": "0001"}), "TICKET_FOREIGN", 'for the zone "0001"'],
		[ticket(bob.merged({"jti": "first"})), "TICKET_REUSED", "used before"],
		[ticket(ann), "TICKET_IN_USE", "in the zone already"],
		[ticket(bob.merged({"exp": now * 1000})), "TICKET_MALFORMED", "at most an hour"],
		[ticket({"zone": ann.zone}), "TICKET_MALFORMED", '"sub"'],
		["", "TICKET_MALFORMED", "no JWT"],
	]:
		nodes[1].set_ticket(bad[0])
		await expect_refusal(nodes[1], bad[1], bad[2])

	nodes[1].set_ticket(ticket(bob.merged({"zone": int(ann.zone), "aud": "any"}, true)))
	nodes.map(func(node): node.set_ready(true))
	await wait_for_phase(nodes, "running")
	expect_eq(nodes[0].players.map(func(it): return it.player_id), ["ann", "76561198000000001"])
	expect_eq((await nodes[1].command("buy", [101])).reason, "NO_MONEY")
	nodes[0].abort()
	await expect_refusal(nodes[0], "MATCH_RUNNING", "runs until its rules end it")
	await nodes[0].command("end")
	await wait_for_phase(nodes, "finished")
	expect_eq(
		nodes[1].check_replay((await nodes[1].get_replay()).replay).hash, nodes[0].result.hash
	)
	expect(nodes[0].match_id.length() == 32 and nodes[0].match_id == nodes[1].match_id, "the id")


func test_open_says_when_there_is_no_worker():
	var node = new_match((await party(1, options.address))[0])
	expect(node.add_rules(rules_of("")) and node.open("test", {}, true), "the request goes out")
	await expect_refusal(node, "NO_WORKER", 'no worker takes version "1" of the rules "test"')
	expect_error("only a match on a worker")
	expect(not node.open("test", {}, false, true) and node.phase == "none", "tickets need a worker")

	node = new_match((await party(1, ""))[0])
	expect_error("the zone's server has no workers")
	expect(not node.open("vault", {}, true) and node.errors[0][0] == "NO_WORKER", "refused at once")
