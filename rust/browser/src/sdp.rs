//! A path's description as the SDP that a browser reads and writes.
//!
//! The other end may be a stranger, so none of its text reaches the browser unchecked.

use std::net::IpAddr;

use deltaplan_protocol::v1::AddonDescription;

const MAX_CANDIDATES: usize = 16;
/// The length of the UUID that a browser shows in place of its private address.
const MDNS_NAME_LEN: usize = 36;

pub enum Role<'a> {
    Offer,
    Answer,
    /// The server is at one of these hosts and ports, whatever its description says.
    ServerAnswer(&'a [(String, u16)]),
}

/// The other end's SDP. The end that offers is the DTLS client.
pub fn write(description: &AddonDescription, role: Role) -> Result<String, String> {
    let AddonDescription { ufrag, password, fingerprint, candidates, .. } = description;
    let is_ice_char = |byte: u8| byte.is_ascii_alphanumeric() || b"+/".contains(&byte);
    if !ufrag.bytes().chain(password.bytes()).all(is_ice_char) {
        return Err("the other end's ICE login has a character that ICE doesn't allow".into());
    }
    let fingerprint = Vec::from_iter(fingerprint.iter().map(|byte| format!("{byte:02X}"))).join(":");
    let (mode, setup) = match role {
        Role::Offer => ("", "active"),
        Role::Answer => ("", "passive"),
        Role::ServerAnswer(_) => ("a=ice-lite\r\n", "passive"),
    };
    let candidates: Vec<_> = match role {
        Role::ServerAnswer(places) => {
            let describe = |(index, (host, port)): (usize, &(String, u16))| {
                candidate(index, 1, host.trim_matches(['[', ']']), *port, "host")
            };
            places.iter().enumerate().map(describe).collect()
        }
        _ => usable(candidates.iter().map(String::as_str)),
    };
    let candidates = String::from_iter(candidates.iter().map(|candidate| format!("a={candidate}\r\n")));
    Ok(format!(
        "v=0\r\no=- 1 1 IN IP4 0.0.0.0\r\ns=-\r\nt=0 0\r\na=group:BUNDLE 0\r\n{mode}\
         m=application 9 UDP/DTLS/SCTP webrtc-datachannel\r\nc=IN IP4 0.0.0.0\r\na=mid:0\r\na=sctp-port:5000\r\n\
         a=ice-ufrag:{ufrag}\r\na=ice-pwd:{password}\r\na=fingerprint:sha-256 {fingerprint}\r\na=setup:{setup}\r\n\
         {candidates}"
    ))
}

/// This end, from the browser's own SDP.
pub fn read(sdp: &str, with_candidates: bool) -> AddonDescription {
    let attributes = || sdp.lines().filter_map(|line| line.strip_prefix("a="));
    let value = |name| attributes().find_map(|it| it.strip_prefix(name)).unwrap_or_default();
    AddonDescription {
        ufrag: value("ice-ufrag:").to_owned(),
        password: value("ice-pwd:").to_owned(),
        fingerprint: hex::decode(value("fingerprint:sha-256 ").replace(':', "")).unwrap_or_default(),
        candidates: usable(attributes().filter(|it| with_candidates && it.starts_with("candidate:"))),
        needs_sctp: true,
    }
}

/// The UDP candidates that may be checked, each written anew.
fn usable<'a>(candidates: impl Iterator<Item = &'a str>) -> Vec<String> {
    let rewrite = |(index, text): (usize, &str)| {
        let words = Vec::from_iter(text.split(' ').take(8));
        let [_, "1", protocol, priority, host, port, "typ", kind @ ("host" | "srflx" | "relay")] = words[..]
        else {
            return None;
        };
        let port = port.parse().ok().filter(|port| *port != 0)?;
        (protocol.eq_ignore_ascii_case("udp") && may_check(host)).then_some(candidate(
            index,
            priority.parse().ok()?,
            host,
            port,
            kind,
        ))
    };
    candidates.enumerate().filter_map(rewrite).take(MAX_CANDIDATES).collect()
}

/// A peer must not aim our checks at this machine's services, or make the browser look up a name of its choice.
fn may_check(host: &str) -> bool {
    match host.parse().map(|ip: IpAddr| ip.to_canonical()) {
        Ok(IpAddr::V4(ip)) if ip.is_broadcast() => false,
        Ok(ip) => !(ip.is_loopback() || ip.is_unspecified() || ip.is_multicast()),
        Err(_) => host.strip_suffix(".local").is_some_and(|name| {
            name.len() == MDNS_NAME_LEN && name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        }),
    }
}

fn candidate(index: usize, priority: u32, host: &str, port: u16, kind: &str) -> String {
    let related = if kind == "host" { "" } else { " raddr 0.0.0.0 rport 0" };
    format!("candidate:{} 1 udp {priority} {host} {port} typ {kind}{related}", index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MDNS: &str = "1f4712db-ea17-4bcf-a596-105139dfd8bf.local";

    fn description(candidates: &[&str]) -> AddonDescription {
        AddonDescription {
            ufrag: "a+/9".into(),
            password: "p".repeat(22),
            fingerprint: (0..32).map(|byte| byte * 8).collect(),
            candidates: candidates.iter().map(ToString::to_string).collect(),
            needs_sctp: true,
        }
    }

    #[test]
    fn a_description_survives_its_sdp() {
        let host = format!("candidate:1 1 udp 7 {MDNS} 5000 typ host");
        let sent = description(&[&host, "candidate:2 1 udp 6 2a02::1 9 typ srflx raddr 0.0.0.0 rport 0"]);
        let sdp = write(&sent, Role::Offer).unwrap();
        assert_eq!(read(&sdp, true), sent);
        assert_eq!(read(&sdp, false), description(&[]));
    }

    #[test]
    fn a_server_is_looked_for_only_where_the_client_says() {
        let places = [("relay.example".to_owned(), 8080), ("[2a02::1]".to_owned(), 443)];
        let answer = description(&["candidate:1 1 udp 7 192.168.1.1 53 typ host"]);
        let sdp = write(&answer, Role::ServerAnswer(&places)).unwrap();
        assert_eq!(
            Vec::from_iter(sdp.lines().filter(|line| line.starts_with("a=candidate"))),
            [
                "a=candidate:1 1 udp 1 relay.example 8080 typ host",
                "a=candidate:2 1 udp 1 2a02::1 443 typ host"
            ]
        );
    }

    #[test]
    fn a_peer_can_add_no_line_and_aim_no_check_at_this_machine() {
        let injected = AddonDescription { ufrag: "abcd\r\nm=audio".into(), ..description(&[]) };
        assert!(write(&injected, Role::Offer).is_err());
        for rest in [
            "udp 7 127.0.0.1 631 typ host",
            "udp 7 ::ffff:127.0.0.1 631 typ host",
            "udp 7 0.0.0.0 631 typ host",
            "udp 7 224.0.0.251 5353 typ host",
            "udp 7 255.255.255.255 9 typ host",
            "udp 7 tracker.example 9 typ host",
            "udp 7 printer.local 9 typ host",
            "tcp 7 11.0.0.1 25 typ host",
            "udp 7 11.0.0.1 9 typ host\r\na=ice-lite",
        ] {
            let sdp = write(&description(&[&format!("candidate:1 1 {rest}")]), Role::Answer).unwrap();
            assert_eq!(sdp, write(&description(&[]), Role::Answer).unwrap(), "{rest}");
        }
        let many = description(&["candidate:1 1 udp 7 11.0.0.1 9 typ host"; 40]);
        assert_eq!(write(&many, Role::Answer).unwrap().matches("a=candidate").count(), MAX_CANDIDATES);
    }
}
