extends "res://support/case.gd"
## What a game in a browser can't do. `tests/web` runs it on a page that came by HTTPS.


func test_the_library_says_beforehand_what_it_cannot_do():
	expect_eq([NetLibrary.problem, NetLibrary.can_host, NetLibrary.can_use_lan], ["", false, false])


func test_hosting_fails_at_once():
	await _expect_failure(func(): NetZone.create({}, "Ann"), "HOST_FAILED", "browser")


func test_a_code_without_an_address_fails_at_once():
	await _expect_failure(func(): NetZone.join("4721", "Ann"), "ZONE_NOT_FOUND", "browser")


func test_an_address_without_tls_fails_at_once():
	var address = "ws://%s:8080" % options.domain
	await _expect_failure(func(): NetZone.create({}, "Ann", address), "CONNECT_FAILED", "wss://")


func test_a_server_does_not_start():
	expect_error("a browser can't listen")
	var server = adopt(LocalServer.new())
	expect(server.start() != OK and not server.is_running(), "the server has started")


func test_the_lan_list_does_not_start():
	expect_error("a browser can't search the LAN")
	expect(not LanDiscovery.start_listening() and not LanDiscovery.is_listening(), "it listens")


func test_announcing_fails_at_once():
	var texts = []
	LanDiscovery.announce_failed.connect(func(text): texts.append(text))
	LanDiscovery.start_announcing(func(): return [{"code": "4721", "port": 8080}])
	await wait_until(func(): return not texts.is_empty(), "announce_failed")
	expect_in("browser", "".join(texts))
	LanDiscovery.stop_announcing()


## Frames are counted, because load stretches seconds.
func _expect_failure(attempt, code, words):
	var began = Engine.get_process_frames()
	attempt.call()
	var entry = await NetZone.wait_for_entry()
	expect_eq([entry.ok, entry.error], [false, code])
	expect_in(words, entry.text)
	expect(Engine.get_process_frames() - began <= 3, "the failure comes late")
