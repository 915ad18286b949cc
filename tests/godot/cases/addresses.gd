extends "res://support/case.gd"
## Addresses as people type and paste them.

const AddonClient = preload("res://addons/deltaplan_net/net_client.gd")

const ACCEPTED = {
	"hill.test": "ws://hill.test:8080/v1/ws",
	"\t hill.test:9000 \n": "ws://hill.test:9000/v1/ws",
	"hill.test : 9000": "ws://hill.test:9000/v1/ws",
	"Hill.TEST:9000": "ws://hill.test:9000/v1/ws",
	"hill.test:9000/": "ws://hill.test:9000/v1/ws",
	"hill.test:9000/v1/ws": "ws://hill.test:9000/v1/ws",
	"127.0.0.1": "ws://127.0.0.1:8080/v1/ws",
	"::1": "ws://[::1]:8080/v1/ws",
	"[::1]": "ws://[::1]:8080/v1/ws",
	"[::1]:9000": "ws://[::1]:9000/v1/ws",
	"ws://hill.test:9000": "ws://hill.test:9000/v1/ws",
	"WS://hill.test:9000": "ws://hill.test:9000/v1/ws",
	"ws://hill.test/": "ws://hill.test/v1/ws",
	"wss://hill.test": "wss://hill.test/v1/ws",
	"wss://hill.test/Fly/Here": "wss://hill.test/Fly/Here",
	"http://hill.test:8080": "ws://hill.test:8080/v1/ws",
	"HTTPS://hill.test/": "wss://hill.test/v1/ws",
}

## Each with a word that its error must hold.
const MALFORMED = {
	"": "empty",
	"   ": "empty",
	"hill.test:port": "port",
	"hill.test:0": "port",
	"hill.test:65536": "port",
	"hill.test:-1": "port",
	":8080": "host",
	"ws://": "host",
	"[::1": "IPv6",
	"two words": "two words",
	"a:b:c": "a:b:c",
	"hill.test/path:1": "hill.test/path:1",
}


func test_what_people_type_becomes_a_url():
	for address in ACCEPTED:
		expect_eq(AddonClient.make_url(address), ACCEPTED[address], address)


func test_a_malformed_address_is_refused_with_its_cause():
	for address in MALFORMED:
		expect_eq(AddonClient.make_url(address), "", address)
		var client = new_client()
		expect_eq(client.connect_to_server(address, "Pilot"), false, address)
		expect_eq(client.trace, ["error(BAD_ADDRESS)", "disconnected(false)"], address)
		expect_in(MALFORMED[address], "".join(client.error_texts))
		expect_eq(client.state, client.State.IDLE)


func test_each_spelling_reaches_a_server():
	new_server(8080, "*")
	for address in [
		"localhost",
		"LOCALHOST : 8080",
		"http://127.0.0.1:8080/",
		"127.0.0.1:8080/v1/ws",
		"::1",
		"WS://[::1]:8080",
	]:
		var client = await online_client(address)
		expect_eq(client.address, address)
