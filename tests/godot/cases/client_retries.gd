extends "res://support/case.gd"
## The signals of failed and lost connections, in their exact order.

const TWO_RETRIES = ["reconnecting(1)", "reconnecting(2)"]


func hasty_client(delays = [0.05, 0.05]):
	var client = new_client()
	client.reconnect_delays_s = delays
	return client


func test_a_first_connection_fails_only_after_the_call():
	var client = hasty_client()
	expect_eq([client.connect_to_server(REFUSING, "Pilot"), client.trace], [true, []])
	await wait_for_signal(client, "disconnected(false)")
	expect_eq(client.trace, TWO_RETRIES + GIVING_UP)
	expect_in("refused", client.error_texts[0])
	expect_eq(client.state, client.State.IDLE)


func test_retries_wait_for_their_delays():
	var client = hasty_client([0.3, 1])
	var started = clock()
	client.connect_to_server(REFUSING, "Pilot")
	await wait_for_signal(client, "disconnected(false)")
	expect(clock() - started >= 1.29, "both delays passed")


func test_no_attempt_starts_past_the_first_budget():
	var client = hasty_client([0.05, 10.0, 0.05])
	client.first_connect_budget_s = 5.0
	client.connect_to_server(REFUSING, "Pilot")
	await wait_for_signal(client, "disconnected(false)")
	expect_eq(client.trace, ["reconnecting(1)"] + GIVING_UP)


func test_a_mute_server_runs_into_the_timeout():
	for accepts in [false, true]:
		var server = adopt(ScriptedServer.new())
		server.accepts = accepts
		server.welcomes = false
		var client = hasty_client([])
		client.connect_timeout_s = 0.5
		var started = clock()
		client.connect_to_server(address_of(server), "Pilot")
		await wait_for_signal(client, "disconnected(false)")
		expect_eq(client.trace, GIVING_UP)
		expect(clock() - started >= 0.49, "the timeout passed")
		expect_within(0.5, started, "giving up")


func test_a_server_that_comes_up_late_is_a_first_connection():
	var client = hasty_client([0.5, 1.0, 2.0, 4.0])
	client.connect_to_server("127.0.0.1:8080", "Pilot")
	await wait_for_signal(client, "reconnecting(1)")
	new_server(8080)
	await wait_until(func(): return client.is_online, "the late server")
	expect_eq(client.milestones()[-1], "connected(false)")


func test_a_lost_connection_comes_back_with_a_new_id():
	var server = adopt(ScriptedServer.new())
	var client = await online_client(address_of(server))
	client.reconnect_delays_s = [0.05]
	# The second loss shows that attempts are counted afresh.
	for id in ["2", "3"]:
		client.trace.clear()
		server.sockets[-1].peer.close(1001)
		await wait_for_signal(client, "connected(true)")
		expect_eq(client.milestones(), ["disconnected(true)", "reconnecting(1)", "connected(true)"])
		expect_eq(client.my_id, id)


func test_a_lost_server_is_given_up():
	var endings = {[0.05, 0.05]: ["disconnected(true)"] + TWO_RETRIES + GIVING_UP, []: GIVING_UP}
	for delays in endings:
		var server = new_server()
		var client = await online_client(address_of(server))
		client.reconnect_delays_s = delays
		server.stop()
		await wait_for_signal(client, "disconnected(false)")
		expect_eq(client.milestones(), ["connected(false)"] + endings[delays])
		expect_eq([client.my_id, client.is_online], ["", false])


func test_an_error_before_welcome_is_final():
	var server = adopt(LocalServer.new())
	server.game_version = "0.0.1"
	server.start(0, "127.0.0.1")
	var client = hasty_client()
	client.connect_to_server(address_of(server), "Pilot")
	await wait_for_signal(client, "disconnected(false)")
	await wait_s(0.3)
	expect_eq(client.trace, ["error(VERSION_MISMATCH)", "message(error)", "disconnected(false)"])


func test_a_disconnect_cancels_the_retries():
	var client = hasty_client([0.1, 0.1, 0.1])
	client.reconnecting.connect(func(_attempt): client.disconnect_from_server())
	client.connect_to_server(REFUSING, "Pilot")
	await wait_for_signal(client, "disconnected(false)")
	await wait_s(0.5)
	expect_eq(client.trace, ["reconnecting(1)", "disconnected(false)"])


func test_a_handler_may_connect_elsewhere():
	var address = address_of(new_server())
	var client = hasty_client([])
	var try_elsewhere = func(_will_reconnect): client.connect_to_server(address, "Pilot")
	client.disconnected.connect(try_elsewhere, CONNECT_ONE_SHOT)
	client.connect_to_server(REFUSING, "Pilot")
	await wait_for_signal(client, "connected(false)")
	expect_eq(client.milestones(), GIVING_UP + ["connected(false)"])
