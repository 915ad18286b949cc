//! A UPnP device that behaves as a test tells it to.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use deltaplan_testkit::{Cable, Host, sockets};
use socket2::{Domain, Type};

const HTTP_PORT: u16 = 5000;
const SERVICE: &str = "urn:schemas-upnp-org:service:WANPPPConnection:1";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Quirk {
    #[default]
    None,
    OnlyPermanent,
    /// It takes a renewal for a conflict.
    NoRenewal,
    NoUdp,
    /// It maps UDP, and its answer to that is lost.
    LateUdp,
    EndlessDescription,
    /// It accepts connections, and then says nothing.
    Mute,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub client: String,
    pub internal_port: String,
    pub description: String,
    pub lease_s: String,
}

#[derive(Default)]
pub struct State {
    pub quirk: Quirk,
    pub external_ip: String,
    /// What it gives as its location, in place of its own address.
    pub claimed_ip: Option<String>,
    /// By protocol and external port.
    pub table: BTreeMap<(String, u16), Entry>,
    pub mappings_made: usize,
    pub searches: usize,
    pub requests: usize,
}

/// Its threads end with the test's process.
pub fn start(host: &Host, cable: &Cable, state: State) -> Result<Arc<Mutex<State>>> {
    let (state, ip): (_, Ipv4Addr) = (Arc::new(Mutex::new(state)), cable.address.parse()?);
    let (ssdp, listener) =
        (sockets::udp(host, "0.0.0.0:1900")?, sockets::open(host, Domain::IPV4, Type::STREAM)?);
    ssdp.join_multicast_v4(&Ipv4Addr::new(239, 255, 255, 250), &ip)?;
    listener.bind(&SocketAddr::from((ip, HTTP_PORT)).into())?;
    listener.listen(16)?;
    let (searched, asked) = (state.clone(), state.clone());
    std::thread::spawn(move || {
        while let Ok((_, from)) = ssdp.recv_from(&mut [0; 2048]) {
            let mut state = searched.lock().unwrap();
            let ip = state.claimed_ip.clone().unwrap_or(ip.to_string());
            let answer = format!("HTTP/1.1 200 OK\r\nLOCATION: http://{ip}:{HTTP_PORT}/root.xml\r\n\r\n");
            let _ = ssdp.send_to(answer.as_bytes(), from);
            state.searches += 1;
        }
    });
    std::thread::spawn(move || {
        for stream in TcpListener::from(listener).incoming().map_while(Result::ok) {
            let state = asked.clone();
            std::thread::spawn(move || serve(stream, &state));
        }
    });
    Ok(state)
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let mut request = String::new();
    reader.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
    let mut locked = state.lock().unwrap();
    locked.requests += 1;
    let (quirk, answer) = (locked.quirk, locked.answer(&request));
    drop(locked);
    let maps_udp = request.contains("AddPortMapping") && request.contains(">UDP<");
    if quirk == Quirk::Mute || (quirk == Quirk::LateUdp && maps_udp) {
        return Ok(reader.read_to_string(&mut request).map(drop)?);
    }
    write!(stream, "HTTP/1.0 200 OK\r\n\r\n{answer}")?;
    if quirk == Quirk::EndlessDescription {
        loop {
            stream.write_all(&[b' '; 4096])?;
        }
    }
    Ok(())
}

impl State {
    fn answer(&mut self, request: &str) -> String {
        let actions =
            ["GetExternalIPAddress", "AddPortMapping", "DeletePortMapping", "GetGenericPortMappingEntry"];
        let Some(action) = actions.into_iter().find(|action| request.contains(action)) else {
            return format!(
                "<root><service><serviceType>{SERVICE}</serviceType><controlURL>/c</controlURL></service></root>"
            );
        };
        let body = match self.act(action, request) {
            Ok(fields) => {
                let fields: String =
                    fields.iter().map(|(name, it)| format!("<New{name}>{it}</New{name}>")).collect();
                format!("<{action}Response>{fields}</{action}Response>")
            }
            Err(code) => format!(
                "<Fault><detail><UPnPError><errorCode>{code}</errorCode><errorDescription>no</errorDescription>\
                 </UPnPError></detail></Fault>"
            ),
        };
        format!("<Envelope><Body>{body}</Body></Envelope>")
    }

    fn act(&mut self, action: &str, request: &str) -> Result<Vec<(&'static str, String)>, u16> {
        let argument = |name: &str| {
            let rest = request.split(&format!("<New{name}>")).nth(1).unwrap_or_default();
            rest.split('<').next().unwrap_or_default().to_owned()
        };
        let key = (argument("Protocol"), argument("ExternalPort").parse().unwrap_or(0));
        match action {
            "GetExternalIPAddress" => Ok(vec![("ExternalIPAddress", self.external_ip.clone())]),
            "DeletePortMapping" => self.table.remove(&key).map(|_| Vec::new()).ok_or(714),
            "AddPortMapping" => {
                let entry = Entry {
                    client: argument("InternalClient"),
                    internal_port: argument("InternalPort"),
                    description: argument("PortMappingDescription"),
                    lease_s: argument("LeaseDuration"),
                };
                match (self.quirk, self.table.get(&key)) {
                    (Quirk::OnlyPermanent, _) if entry.lease_s != "0" => return Err(725),
                    (Quirk::NoUdp, _) if key.0 == "UDP" => return Err(606),
                    (quirk, Some(old)) if quirk == Quirk::NoRenewal || old.client != entry.client => {
                        return Err(718);
                    }
                    _ => {}
                }
                self.table.insert(key, entry);
                self.mappings_made += 1;
                Ok(Vec::new())
            }
            _ => {
                let index = argument("PortMappingIndex").parse().map_err(|_| 402_u16)?;
                let ((protocol, port), entry) = self.table.iter().nth(index).ok_or(713_u16)?;
                Ok(vec![
                    ("RemoteHost", String::new()),
                    ("ExternalPort", port.to_string()),
                    ("Protocol", protocol.clone()),
                    ("InternalPort", entry.internal_port.clone()),
                    ("InternalClient", entry.client.clone()),
                    ("Enabled", "1".to_owned()),
                    ("PortMappingDescription", entry.description.clone()),
                    ("LeaseDuration", entry.lease_s.clone()),
                ])
            }
        }
    }
}
