//! The session alone, against a server that the test plays.

use deltaplan_link::Transmit;
use deltaplan_protocol::{Frame, FrameRef, decode_each};
use serde_json::{Value, json};

use super::*;

fn dialing() -> Session {
    dialing_at("10.0.0.1")
}

fn dialing_at(address: &str) -> Session {
    let mut session = Session::new(Contract::built_in().clone(), [1; 32]);
    session.connect(0.0, Address::parse(address, |scheme| scheme == "steam"), Identity::new("Ann", "1"));
    session
}

fn open() -> Session {
    let mut session = dialing();
    session.handle_open(0.0, 1, "10.0.0.1:8080".parse().ok(), true, None);
    session
}

fn online() -> Session {
    let mut session = open();
    hear(&mut session, 0.0, json!({"welcome": {"yourId": "7"}}));
    sent(&mut session);
    session
}

/// Returns every output up to now.
fn hear(session: &mut Session, now: Time, frame: Value) -> Vec<Output> {
    let text = frame.to_string();
    session.handle_frame(
        now,
        1,
        FrameRef::Text(&text),
        decode_each(Contract::built_in(), FrameRef::Text(&text)),
    );
    outputs(session)
}

fn outputs(session: &mut Session) -> Vec<Output> {
    std::iter::from_fn(|| session.poll_output()).collect()
}

fn sent(session: &mut Session) -> Vec<Value> {
    let next = || match session.links_mut().poll_transmit(0.0, 1)? {
        Transmit::Frame(Frame::Text(text)) => serde_json::from_str(text.as_str()).ok(),
        _ => None,
    };
    std::iter::from_fn(next).collect()
}

/// Runs the timers until the session has something to say, and returns when that was.
fn run_until_output(session: &mut Session) -> (Time, Output) {
    loop {
        let now = session.next_deadline().expect("a timer runs");
        session.handle_timeout(now);
        if let Some(output) = session.poll_output() {
            return (now, output);
        }
    }
}

#[test]
fn hello_goes_first_and_offers_our_features() {
    let mut session = dialing_at("steam:7");
    session.send(0.0, &Message::LeaveZone(Default::default()).into());
    session.handle_open(0.0, 1, None, false, None);
    let hello = json!({"gameVersion": "1", "name": "Ann", "addonFeatures": ["request-ids", "receipts", "channel", "workers", "streams", "invitations", "players"]});
    assert_eq!(sent(&mut session), [json!({"hello": hello})]);
}

#[test]
fn a_browser_which_knows_only_the_servers_name_has_a_lane_and_notices_silence() {
    let mut session = dialing_at("wss://relay.example");
    session.handle_open(0.0, 1, None, true, None);
    let hello = &sent(&mut session)[0]["hello"];
    assert_eq!(hello["keepalive"], true);
    let udp = json!({"port": 8080, "socketPort": 443});
    hear(
        &mut session,
        0.0,
        json!({"welcome": {"yourId": "7", "addonFeatures": hello["addonFeatures"], "addonUdp": udp}}),
    );
    assert_eq!(session.udp_servers(), [SocketAddr::new(deltaplan_link::path::NAMED_HOST, 8080)]);
    session.handle_timeout(10.0);
    assert!(matches!(session.poll_output(), Some(Output::Lost { loss: Loss::Unclear, .. })));
}

#[test]
fn frames_are_binary_only_if_we_offered_that_and_the_server_agreed() {
    let socket = "10.0.0.1:8080".parse().ok();
    for (peer, prefer_json, listed, expected) in [
        (socket, false, json!(["binary"]), Encoding::Binary),
        (socket, false, json!([]), Encoding::Json),
        (socket, true, json!(["binary"]), Encoding::Json),
        (None, false, json!(["binary"]), Encoding::Json),
    ] {
        let mut session = dialing();
        session.configure(&Settings { prefer_json, ..Settings::default() });
        session.handle_open(0.0, 1, peer, peer.is_some(), None);
        assert_eq!((sent(&mut session).len(), session.stats().encoding), (1, None));
        hear(&mut session, 0.0, json!({"welcome": {"yourId": "7", "addonFeatures": listed}}));
        assert_eq!(session.stats().encoding, Some(expected));
        let ping = session.links_mut().poll_transmit(0.0, 1);
        assert_eq!(matches!(ping, Some(Transmit::Frame(Frame::Binary(_)))), expected == Encoding::Binary);
    }
}

#[test]
fn a_feature_counts_only_if_the_welcome_lists_it() {
    for (listed, is_shared) in [(json!(["request-ids", "telepathy"]), true), (json!([]), false)] {
        let outputs = hear(&mut open(), 0.0, json!({"welcome": {"yourId": "7", "addonFeatures": listed}}));
        let Some(Output::Welcomed(Welcome { features, .. })) = outputs.last() else { panic!("{outputs:?}") };
        assert_eq!(features.has(Feature::RequestIds), is_shared);
    }
}

#[test]
fn an_error_ends_a_handshake_and_only_refuses_a_later_request() {
    let error = json!({"addonRequestId": 3, "error": {"code": "ERROR_CODE_ZONE_FULL", "text": "full"}});
    let failure = || Failure { code: "ZONE_FULL".to_owned(), text: "full".to_owned() };
    assert_eq!(hear(&mut open(), 0.0, error.clone()).pop(), Some(Output::Failed(failure())));
    assert_eq!(
        hear(&mut online(), 0.0, error).pop(),
        Some(Output::Refused { request_id: 3, failure: failure() })
    );
}

#[test]
fn silence_loses_the_link_sooner_if_the_zone_or_the_seat_waits() {
    let (mut usual, mut lingering, mut resumable) = (online(), open(), online());
    hear(&mut lingering, 0.0, json!({"welcome": {"addonFeatures": ["streams"]}}));
    resumable.expect_resume();
    let lost = || Output::Lost { loss: Loss::Unclear, cause: "the server has gone silent".to_owned() };
    assert_eq!(
        [&mut usual, &mut lingering, &mut resumable].map(run_until_output),
        [(30.0, lost()), (6.0, lost()), (4.0, lost())]
    );
}

#[test]
fn the_usual_retries_end_with_a_failure() {
    let (mut session, mut now) = (dialing(), 0.0);
    for due in [1.0, 3.0, 7.0] {
        session.retry(now, Retry::Usual, "refused");
        outputs(&mut session);
        assert_eq!(run_until_output(&mut session), (due, Output::Event(Event::Dialing)));
        now = due;
    }
    session.retry(now, Retry::Usual, "refused");
    let text = "no connection to 10.0.0.1:8080: refused".to_owned();
    assert_eq!(
        outputs(&mut session).pop(),
        Some(Output::Failed(Failure { code: CONNECT_FAILED.to_owned(), text }))
    );
}

#[test]
fn a_retry_on_demand_waits_until_it_is_called_off() {
    let mut session = online();
    session.retry(1.0, Retry::OnDemand, "reset");
    assert_eq!(session.next_deadline(), None);
    session.return_to_usual(5.0);
    assert_eq!(session.next_deadline(), Some(5.0));
}

#[test]
fn on_a_blocked_link_only_our_own_pings_are_superseded() {
    let mut session = online();
    session.send(0.0, &Message::Ping(Ping { client_time: 0.5 }).into());
    [2.0, 4.0].into_iter().for_each(|now| session.ping(now));
    assert_eq!(sent(&mut session), [0.5, 4.0].map(|time| json!({"ping": {"clientTime": time}})));
}
