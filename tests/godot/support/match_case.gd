extends "res://support/zone_case.gd"
## The base of the cases for NetMatch. The project's setting gives each node the rules "vault".

const Match = preload("res://support/traced_match.gd")


## With no pilot it plays offline.
func new_match(pilot = null):
	var node = Match.new()
	node.setup(pilot.zone if pilot else null)
	return adopt(node)


## Rules named "test", whose file begins with four lines of its own.
func rules_of(source, info = ""):
	var script = GDScript.new()
	var head = 'extends NetMatchRules\nfunc _info():\n\treturn {"name": "test", %s}\n\n' % info
	script.source_code = head + source
	script.take_over_path("res://rules_%d.gd" % absi(script.get_instance_id()))
	expect_eq(script.reload(), OK, "the rules compile")
	return script


## A node that plays these rules offline.
func offline(source, slots = 1):
	var node = new_match()
	expect(node.add_rules(rules_of(source)) and node.play_offline("test", {}, slots), "offline")
	return node


func wait_for_phase(nodes, phase):
	var is_there = func(): return nodes.all(func(node): return node.phase == phase)
	if not await wait_until(is_there, "the phase " + phase):
		print("the phases: ", nodes.map(func(node): return node.phases))


## A node for each pilot, in a running match of "vault".
func running_match(pilots):
	var nodes = pilots.map(new_match)
	expect(nodes[0].open("vault"), "open")
	for node in nodes:
		node.set_ready(true)
	await wait_for_phase(nodes, "running")
	return nodes


## As a backend would sign it, with none of the server's code.
func ticket(claims, key = options.key, algorithm = "HS256"):
	var usual = {"jti": str(randi()), "exp": int(Time.get_unix_time_from_system()) + 60}
	var parts = [{"alg": algorithm, "typ": "JWT"}, claims.merged(usual)].map(
		func(part): return base64_url(JSON.stringify(part).to_utf8_buffer())
	)
	var signed = ".".join(parts).to_utf8_buffer()
	var signature = Crypto.new().hmac_digest(
		HashingContext.HASH_SHA256, key.to_utf8_buffer(), signed
	)
	return ".".join(parts + [base64_url(signature)])


func base64_url(bytes):
	return Marshalls.raw_to_base64(bytes).replace("+", "-").replace("/", "_").replace("=", "")
