//! The multicast search for UPnP routers in one network.
//!
//! `igd-next` has its own, but that can't choose the interface, and fetches from any address that seems to answer.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use ipnet::Ipv4Net;
use socket2::SockRef;
use tokio::net::UdpSocket;
use url::Url;

use super::http::address_of;
use super::networks::is_neighbour;

const GROUP: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(239, 255, 255, 250), 1900);
/// A router of version 2 answers for version 1 too. Some answer only for their service.
const TARGETS: [&str; 3] =
    ["device:InternetGatewayDevice:1", "service:WANIPConnection:1", "service:WANPPPConnection:1"];
/// Wi-Fi repeats no multicast that it loses.
const REPEAT: Duration = Duration::from_secs(1);
/// Some televisions and lamps answer every search. Each machine counts once, so none can crowd the router out.
const MAX_DEVICES: usize = 16;

/// Searches until it is dropped, and gives `found` the address of each device's description.
pub(super) async fn search(lan: Ipv4Net, mut found: impl FnMut(Url)) -> io::Result<()> {
    let socket = UdpSocket::bind((lan.addr(), 0)).await?;
    SockRef::from(&socket).set_multicast_if_v4(&lan.addr())?;
    let (mut devices, mut buffer) = (Vec::new(), [0; 2048]);
    let mut repeat = tokio::time::interval(REPEAT);
    while devices.len() < MAX_DEVICES {
        tokio::select! {
            _ = repeat.tick() => {
                for target in TARGETS {
                    let question = format!(
                        "M-SEARCH * HTTP/1.1\r\nHOST: {GROUP}\r\nST: urn:schemas-upnp-org:{target}\r\n\
                         MAN: \"ssdp:discover\"\r\nMX: 1\r\n\r\n"
                    );
                    socket.send_to(question.as_bytes(), GROUP).await?;
                }
            }
            // Windows reports a datagram that is too long as an error, which must not end the search.
            received = socket.recv_from(&mut buffer) => {
                if let Ok((length, SocketAddr::V4(from))) = received
                    && !devices.contains(from.ip())
                    && let Some(location) = location_in(&buffer[..length], *from.ip(), lan)
                {
                    devices.push(*from.ip());
                    found(location);
                }
            }
        }
    }
    Ok(())
}

/// A device is believed only about itself, and only if it is in the network.
fn location_in(answer: &[u8], from: Ipv4Addr, lan: Ipv4Net) -> Option<Url> {
    // Some routers leave the last empty line out.
    let answer = [answer, b"\r\n\r\n"].concat();
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    let mut parser = httparse::ParserConfig::default();
    parser.ignore_invalid_headers_in_responses(true).parse_response(&mut response, &answer).ok()?;
    let header = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("location"))?;
    let location = Url::parse(str::from_utf8(header.value).ok()?).ok()?;
    (*address_of(&location)?.ip() == from && is_neighbour(lan, from)).then_some(location)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follows(from: &str, location: &str) -> bool {
        let answer = format!("HTTP/1.1 200 OK\r\nEXT:\r\nnot a header\r\nLocation: {location}\r\n");
        location_in(answer.as_bytes(), from.parse().unwrap(), "192.168.1.2/24".parse().unwrap()).is_some()
    }

    #[test]
    fn a_location_is_followed_only_to_the_neighbour_that_gave_it() {
        assert!(follows("192.168.1.1", "http://192.168.1.1:5000/root.xml"));
        for elsewhere in ["192.168.1.9", "192.168.2.1", "198.51.100.1", "127.0.0.1", "router.test", "[::1]"] {
            assert!(!follows("192.168.1.1", &format!("http://{elsewhere}/root.xml")), "{elsewhere}");
        }
        for forged in ["192.168.2.1", "198.51.100.1", "127.0.0.1", "192.168.1.2", "192.168.1.255"] {
            assert!(!follows(forged, &format!("http://{forged}/root.xml")), "{forged}");
        }
        assert!(!follows("192.168.1.1", "https://192.168.1.1/root.xml"));
        assert!(!follows("192.168.1.1", "http://192.168.1.1@198.51.100.1/root.xml"));
    }
}
