//! A UDP socket, and the task that carries a state machine's paths over it.

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use deltaplan_link::path::{PathCommand, PathEvent, PathId, Remote};
use deltaplan_webrtc::{Datagram, Endpoint};
use futures_util::FutureExt;
use quinn_udp::{RecvMeta, Transmit, UdpSocketState};
use socket2::{Domain, Type};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::sync::Notify;
use tracing::debug;

use crate::{clock, lock};

/// The system may join datagrams of one sender up to this size.
const RECEIVE_BYTES: usize = 64 * 1024;
/// The reads in one turn, after which the thread's other tasks run.
const READS_PER_TURN: usize = 64;
/// What the socket's buffers should hold. The system may grant less.
const BUFFER_BYTES: usize = 2 << 20;

/// The client or the relay, behind its lock.
pub trait PathOwner {
    /// Hands over the events, and takes the commands that wait. If it leaves some, it notifies [`wake`](Self::wake).
    fn exchange(&self, events: &mut Vec<(PathId, PathEvent)>, commands: &mut Vec<PathCommand>);
    /// It is notified when there are commands.
    fn wake(&self) -> &Notify;
    /// Whether this address has a WebSocket to the relay.
    fn knows(&self, _ip: IpAddr) -> bool {
        false
    }
}

struct Open {
    socket: UdpSocket,
    state: UdpSocketState,
}

/// Clones share the socket.
#[derive(Clone)]
pub(crate) struct Socket {
    open: Arc<Mutex<Option<Open>>>,
    address: SocketAddr,
}

impl Socket {
    /// An unspecified IPv6 address takes IPv4 too. It must be called within a runtime.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        // A smaller buffer only loses more of a burst.
        let _ = socket.set_recv_buffer_size(BUFFER_BYTES).and(socket.set_send_buffer_size(BUFFER_BYTES));
        socket.bind(&address.into())?;
        let state = UdpSocketState::new((&socket).into())?;
        let socket = UdpSocket::from_std(socket.into())?;
        Ok(Self { address: socket.local_addr()?, open: Arc::new(Mutex::new(Some(Open { socket, state }))) })
    }

    /// On every address that this machine has.
    pub fn bind_everywhere(port: u16) -> io::Result<Self> {
        Self::bind((Ipv6Addr::UNSPECIFIED, port).into())
            .or_else(|_| Self::bind((Ipv4Addr::UNSPECIFIED, port).into()))
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Frees the port at once, from any thread.
    pub fn close(&self) {
        lock(&self.open).take();
    }

    async fn readable(&self) {
        let poll = |context: &mut Context| {
            lock(&self.open).as_ref().map_or(Poll::Pending, |open| open.socket.poll_recv_ready(context))
        };
        let _ = std::future::poll_fn(poll).await;
    }

    fn receive(&self, buffer: &mut [u8]) -> io::Result<RecvMeta> {
        let open = lock(&self.open);
        let Open { socket, state } = open.as_ref().ok_or(ErrorKind::WouldBlock)?;
        let (mut buffers, mut meta) = ([IoSliceMut::new(buffer)], [RecvMeta::default()]);
        socket
            .try_io(Interest::READABLE, || state.recv(socket.into(), &mut buffers, &mut meta))
            .map(|_| meta[0])
    }

    /// A datagram that can't be sent is lost, as any other may be.
    fn send(&self, datagram: &Datagram) {
        let Some(Open { socket, state }) = &*lock(&self.open) else { return };
        let destination = match datagram.to {
            SocketAddr::V4(to) if self.address.is_ipv6() => (to.ip().to_ipv6_mapped(), to.port()).into(),
            to => to,
        };
        let (contents, src_ip) = (&datagram.bytes, datagram.local_ip);
        let _ = state.try_send(
            socket.into(),
            &Transmit { destination, ecn: None, contents, segment_size: None, src_ip },
        );
    }

    /// This socket on each interface that is up.
    fn local_addresses(&self) -> Vec<SocketAddr> {
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
        let ips = interfaces.filter(|it| it.is_oper_up() || it.is_loopback()).map(|it| it.ip());
        ips.filter(|ip| ip.is_ipv4() || self.address.is_ipv6()).map(|ip| (ip, self.port()).into()).collect()
    }
}

/// Runs until it is dropped. After a panic in WebRTC the paths fall silent, and their owner opens new ones.
pub(crate) async fn run(socket: Socket, owner: &impl PathOwner, is_server: bool) {
    // A relay that only stands by never needs the certificate or the buffer.
    tokio::select! {
        () = socket.readable() => {}
        () = owner.wake().notified() => {}
    }
    loop {
        match Endpoint::new(is_server) {
            Ok(endpoint) => {
                let _ = AssertUnwindSafe(serve(&socket, owner, endpoint)).catch_unwind().await;
            }
            Err(reason) => debug!(reason, "UDP can't be used"),
        }
        owner.wake().notified().await;
    }
}

/// The same for a client, which gets its socket when it first needs one.
pub async fn run_client(owner: &impl PathOwner) {
    loop {
        owner.wake().notified().await;
        match Socket::bind_everywhere(0) {
            Ok(socket) => {
                owner.wake().notify_one();
                return run(socket, owner, false).await;
            }
            Err(error) => debug!(reason = %error, "UDP can't be used"),
        }
        owner.exchange(&mut Vec::new(), &mut Vec::new());
    }
}

async fn serve(socket: &Socket, owner: &impl PathOwner, mut endpoint: Endpoint) {
    let (mut buffer, mut events, mut commands) = (vec![0; RECEIVE_BYTES], Vec::new(), Vec::new());
    loop {
        let is_drained = read(socket, owner, &mut endpoint, &mut buffer);
        if endpoint.next_deadline().is_some_and(|deadline| deadline <= clock::now()) {
            endpoint.handle_timeout(clock::now());
        }
        events.extend(std::iter::from_fn(|| endpoint.poll_event()));
        owner.exchange(&mut events, &mut commands);
        for command in commands.drain(..) {
            if let PathCommand::Open { remote: Remote::Peer { .. }, .. } = &command {
                endpoint.set_local_addresses(socket.local_addresses());
            }
            endpoint.handle_command(clock::now(), command);
        }
        std::iter::from_fn(|| endpoint.poll_transmit()).for_each(|datagram| socket.send(&datagram));
        events.extend(std::iter::from_fn(|| endpoint.poll_event()));
        // The owner's own wake-up would let this task run on and on, so it gives way to the thread's others first.
        if !is_drained || !events.is_empty() || owner.wake().notified().now_or_never().is_some() {
            tokio::task::yield_now().await;
            continue;
        }
        tokio::select! {
            () = socket.readable() => {}
            () = owner.wake().notified() => {}
            () = clock::sleep_until(endpoint.next_deadline()) => {}
        }
    }
}

/// Returns whether the socket has no more.
fn read(socket: &Socket, owner: &impl PathOwner, endpoint: &mut Endpoint, buffer: &mut [u8]) -> bool {
    for _ in 0..READS_PER_TURN {
        let meta = match socket.receive(buffer) {
            Ok(meta) => meta,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return true,
            // Windows reports an earlier send to a closed port here.
            Err(_) => continue,
        };
        let (mut from, local_ip) = (meta.addr, meta.dst_ip.map(|ip| ip.to_canonical()));
        from.set_ip(from.ip().to_canonical());
        for bytes in buffer[..meta.len].chunks(meta.stride.max(1)) {
            // Anyone can send a datagram, so a panic over one must not cost the other paths.
            let handle =
                || endpoint.handle_datagram(clock::now(), from, local_ip, bytes, |ip| owner.knows(ip));
            let _ = catch_unwind(AssertUnwindSafe(handle));
        }
    }
    false
}
