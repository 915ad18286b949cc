//! Addresses and codes as people type them.

use deltaplan_core::address::{Address, AddressError, parse_code};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn url(typed: &str) -> Result<String, AddressError> {
    Address::parse(typed, |scheme| scheme == "lobby").map(|address| match address {
        Address::WebSocket(url) => url.into(),
        Address::PlugIn(scheme) => scheme,
    })
}

#[test]
fn ordinary_spellings_are_accepted() {
    for (typed, meant) in [
        (" Hill.Test ", "ws://hill.test:8080/v1/ws"),
        ("hill.test : 9000/", "ws://hill.test:9000/v1/ws"),
        ("hill.test/v1/ws/", "ws://hill.test:8080/v1/ws"),
        ("hill.test:80", "ws://hill.test/v1/ws"),
        ("2001:db8::1", "ws://[2001:db8::1]:8080/v1/ws"),
        ("[::1] : 9000", "ws://[::1]:9000/v1/ws"),
        ("HTTP://10.0.0.7:8080/", "ws://10.0.0.7:8080/v1/ws"),
        ("https://hill.test/Fly?key=1#top", "wss://hill.test/Fly?key=1"),
        ("гора.рф", "ws://xn--80af7ai.xn--p1ai:8080/v1/ws"),
        ("Lobby:7656", "lobby"),
        ("lobby://a b/c", "lobby"),
    ] {
        assert_eq!(url(typed).as_deref(), Ok(meant));
    }
}

#[test]
fn a_refusal_has_its_code_and_names_the_cause() {
    for (typed, code, cause) in [
        (" ", "BAD_ADDRESS", "empty"),
        ("hill.test:", "BAD_ADDRESS", "port"),
        ("4721", "BAD_ADDRESS", "four numbers"),
        ("192.168.1.010", "BAD_ADDRESS", "leading zeros"),
        ("me@hill.test", "BAD_ADDRESS", "character"),
        ("://hill.test", "BAD_ADDRESS", "before ://"),
        ("steam:7656", "CONNECT_FAILED", "steam"),
        ("ftp://hill.test", "CONNECT_FAILED", "ftp"),
    ] {
        let error = url(typed).unwrap_err();
        assert!(error.code() == code && error.to_string().contains(cause), "{typed}: {error}");
    }
}

#[test]
fn a_code_is_four_digits_however_they_are_spaced() {
    for typed in ["4721", " 47 21\n", "47-21", "4\u{a0}7 2 1"] {
        assert_eq!(parse_code(typed).as_deref(), Ok("4721"));
    }
    assert!(["", "472", "47210", "47x1", "+721"].into_iter().all(|typed| parse_code(typed).is_err()));
}

proptest! {
    #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(4721), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_accepted_address_means_the_same_when_typed_again(typed in r"(wss?://|http://)?[a1.:/\[\] ?#%@\\я-]{0,10}") {
        if let Ok(first) = url(&typed) {
            prop_assert_eq!(url(&first), Ok(first));
        }
    }
}
