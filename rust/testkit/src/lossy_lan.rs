//! A LAN whose packets are late or lost, so that TCP and UDP themselves have to cope.
//!
//! The switch is made of threads of this process, because not every kernel has netem.

use std::collections::HashMap;
use std::io::Read;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rand::RngExt;
use rand::rngs::StdRng;
use socket2::Socket;

use crate::network::{fresh_name, is_isolated, run_script};
use crate::sockets::{self, MAX_FRAME_BYTES, VNET_HEADER_BYTES};
use crate::{Host, Network};

/// Frames on their way from one host to another; further ones are lost.
const IN_FLIGHT: usize = 4096;
const ETHERNET_HEADER_BYTES: usize = 14;
const ARP: [u8; 2] = [8, 6];

/// Between two hosts. Frames keep their order.
#[derive(Clone, Copy, Default)]
pub struct Conditions {
    pub round_trip: Duration,
    /// Each way, plus or minus.
    pub jitter: Duration,
    /// The share of frames that are lost, each way.
    pub loss: f64,
}

impl Conditions {
    /// It only delays.
    pub fn clean(round_trip: Duration) -> Self {
        Self { round_trip, ..Self::default() }
    }

    /// Those of a way that has this leg and then the other.
    pub fn then(self, other: Self) -> Self {
        Self {
            round_trip: self.round_trip + other.round_trip,
            jitter: self.jitter + other.jitter,
            loss: 1.0 - (1.0 - self.loss) * (1.0 - other.loss),
        }
    }
}

/// A host's place on the switch.
pub struct Jack {
    pub address: String,
    number: u8,
    hardware_address: [u8; 6],
    socket: Socket,
    is_cut: AtomicBool,
    bytes_delivered: AtomicU64,
    /// Down and up.
    ip_bytes: [AtomicU64; 2],
}

impl Jack {
    /// While it is cut, every frame to and from the host is lost.
    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.store(is_cut, Ordering::Relaxed);
    }

    /// All bytes that the switch has passed to the host, with every header.
    pub fn bytes_delivered(&self) -> u64 {
        self.bytes_delivered.load(Ordering::Relaxed)
    }

    /// The bytes that the host has received and sent, from each IP header on. That is what crosses the internet.
    pub fn ip_bytes(&self) -> [u64; 2] {
        self.ip_bytes.each_ref().map(|bytes| bytes.load(Ordering::Relaxed))
    }
}

pub struct LossyLan {
    network: Network,
    subnet: u8,
    wiring: Arc<Mutex<Wiring>>,
}

struct Wiring {
    jacks: Vec<Arc<Jack>>,
    usual: Conditions,
    /// By the numbers of sender and receiver.
    exceptions: HashMap<(u8, u8), Conditions>,
}

impl LossyLan {
    /// Its hosts are 10.77.`subnet`.1 and so on, and any two have these `conditions`. It works while it or any of its
    /// hosts exists.
    pub fn new(subnet: u8, conditions: Conditions) -> Result<Self> {
        Ok(Self::within(Network::new()?, subnet, conditions))
    }

    /// Its hosts can also be cabled to the other switches of `network`.
    pub(crate) fn within(network: Network, subnet: u8, conditions: Conditions) -> Self {
        let wiring = Wiring { jacks: Vec::new(), usual: conditions, exceptions: HashMap::new() };
        Self { network, subnet, wiring: Arc::new(wiring.into()) }
    }

    pub fn add_host(&self) -> Result<(Host, Arc<Jack>)> {
        let host = self.network.host()?;
        let jack = self.plug(|script| host.shell(script))?;
        Ok((host, jack))
    }

    pub fn add_hosts<const N: usize>(&self) -> Result<[(Host, Arc<Jack>); N]> {
        let hosts = (0..N).map(|_| self.add_host()).collect::<Result<Vec<_>>>()?;
        Ok(hosts.try_into().unwrap_or_else(|_| unreachable!("N hosts were made")))
    }

    /// Puts this process's own sockets on the LAN.
    pub fn add_this_process(&self) -> Result<Arc<Jack>> {
        ensure!(is_isolated(), "only an isolated test can be on a lossy LAN itself");
        self.plug(|script| run_script(Command::new("sh"), script))
    }

    /// Gives these two hosts conditions of their own, from now on.
    pub fn set_between(&self, one: &Jack, other: &Jack, conditions: Conditions) {
        let pairs = [(one.number, other.number), (other.number, one.number)];
        lock(&self.wiring).exceptions.extend(pairs.map(|pair| (pair, conditions)));
    }

    fn plug(&self, host_shell: impl Fn(&str) -> Result<String>) -> Result<Arc<Jack>> {
        let (switch, number) = (self.network.switch_host(), lock(&self.wiring).jacks.len() as u8 + 1);
        let (port, interface, process) = (fresh_name("port"), fresh_name("eth"), switch.process_id());
        let (address, mac) =
            (format!("10.77.{}.{number}", self.subnet), format!("02:0:0:0:{:x}:{number:x}", self.subnet));
        host_shell(&format!(
            "ip link add {interface} address {mac} type veth peer name {port} netns {process}
             ip address add {address}/24 broadcast + dev {interface}; ip link set {interface} gso_max_segs 1 up"
        ))?;
        switch.ip(&format!("link set {port} arp off up"))?;

        let jack = Arc::new(Jack {
            address,
            number,
            hardware_address: [2, 0, 0, 0, self.subnet, number],
            socket: sockets::packet(switch, &port)?,
            is_cut: false.into(),
            bytes_delivered: 0.into(),
            ip_bytes: Default::default(),
        });
        lock(&self.wiring).jacks.push(jack.clone());
        let (from, wiring) = (jack.clone(), self.wiring.clone());
        thread::spawn(move || forward(&from, &wiring));
        Ok(jack)
    }
}

fn lock(wiring: &Mutex<Wiring>) -> MutexGuard<'_, Wiring> {
    wiring.lock().expect("no thread panics")
}

/// Runs until the host is gone. Each receiver has a line of its own, so that a far one holds up no near one.
fn forward(from: &Jack, wiring: &Mutex<Wiring>) {
    let (mut rng, mut buffer): (StdRng, _) = (rand::make_rng(), vec![0; MAX_FRAME_BYTES]);
    let mut lines = HashMap::new();
    while let Ok(length) = (&from.socket).read(&mut buffer) {
        let (now, frame, wiring) = (Instant::now(), &buffer[..length], lock(wiring));
        let header = &frame[VNET_HEADER_BYTES..];
        from.ip_bytes[1].fetch_add((header.len() - ETHERNET_HEADER_BYTES) as u64, Ordering::Relaxed);
        let is_for = |jack: &&Arc<Jack>| {
            jack.number != from.number && (header[0] & 1 == 1 || header[..6] == jack.hardware_address)
        };
        for to in wiring.jacks.iter().filter(is_for) {
            // On a long way, ARP crosses only the first hop.
            let Conditions { round_trip, jitter, loss } = if header[12..14] == ARP {
                Conditions::default()
            } else {
                *wiring.exceptions.get(&(from.number, to.number)).unwrap_or(&wiring.usual)
            };
            if ![from, to].iter().any(|jack| jack.is_cut.load(Ordering::Relaxed)) && !rng.random_bool(loss) {
                let delay = round_trip / 2;
                let due = now + rng.random_range(delay.saturating_sub(jitter)..=delay + jitter);
                let line = lines.entry(to.number).or_insert_with(|| delay_line(to.clone()));
                _ = line.try_send((due, frame.to_vec()));
            }
        }
    }
}

fn delay_line(to: Arc<Jack>) -> mpsc::SyncSender<(Instant, Vec<u8>)> {
    let (line, frames) = mpsc::sync_channel::<(Instant, Vec<u8>)>(IN_FLIGHT);
    thread::spawn(move || {
        for (due, frame) in frames {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let bytes = frame.len() - VNET_HEADER_BYTES;
            to.bytes_delivered.fetch_add(bytes as u64, Ordering::Relaxed);
            to.ip_bytes[0].fetch_add((bytes - ETHERNET_HEADER_BYTES) as u64, Ordering::Relaxed);
            _ = to.socket.send(&frame);
        }
    });
    line
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    #[test]
    fn frames_are_late_and_some_are_lost() -> Result<()> {
        crate::isolated(|| {
            let (round_trip, jitter) = (Duration::from_millis(200), Duration::from_millis(10));
            let lan = LossyLan::new(1, Conditions { round_trip, jitter, loss: 0.25 })?;
            let (socket, (host, _)) =
                (UdpSocket::bind((&*lan.add_this_process()?.address, 9))?, lan.add_host()?);
            host.ip("neighbour add 10.77.1.1 lladdr 02:0:0:0:1:1 dev $(ip -o -4 route | cut -d' ' -f3)")?;
            host.shell("bash -c 'for _ in $(seq 200); do echo >/dev/udp/10.77.1.1/9; done'")?;
            thread::sleep(round_trip);
            socket.set_nonblocking(true)?;
            let count = std::iter::from_fn(|| socket.recv(&mut [0; 32]).ok()).count();
            assert!((110..185).contains(&count), "{count} of 200 came");

            socket.set_nonblocking(false)?;
            let sent_at = Instant::now();
            host.shell("bash -c 'for _ in $(seq 20); do echo >/dev/udp/10.77.1.1/9; done'")?;
            socket.recv(&mut [0; 32])?;
            assert!(sent_at.elapsed() >= round_trip / 2 - jitter);
            Ok(())
        })
    }

    #[test]
    fn a_far_host_holds_up_no_near_one() -> Result<()> {
        crate::isolated(|| {
            let lan = LossyLan::new(1, Conditions::clean(Duration::from_hours(1)))?;
            let [(far, _), (near, near_jack), (host, jack)] = lan.add_hosts()?;
            lan.set_between(&near_jack, &jack, Conditions::default());
            let socket = sockets::udp(&host, "0.0.0.0:9")?;
            for (sender, word) in [(&far, "far"), (&near, "near")] {
                sockets::udp(sender, "0.0.0.0:0")?.send_to(word.as_bytes(), (&*jack.address, 9))?;
            }
            socket.set_read_timeout(Some(Duration::from_mins(1)))?;
            assert_eq!(socket.recv_from(&mut [0; 8])?.1.ip().to_string(), near_jack.address);
            Ok(())
        })
    }
}
