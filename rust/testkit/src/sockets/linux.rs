//! The system calls behind a socket on a test host.

#![allow(unsafe_code, reason = "no library of ours enters a namespace or binds a packet socket")]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

use anyhow::{Context, Result, ensure};
use socket2::{Domain, Socket, Type};

use crate::Host;

/// With this option each frame has a header that says that its checksum is still to be made, as on any veth.
const PACKET_VNET_HDR: i32 = 15;
/// The kernel may grant less.
const RECEIVE_BUFFER_BYTES: usize = 4 << 20;

/// A socket stays in the network in which it was made. Only a process with one thread may enter a user namespace, so a
/// child that shares our descriptors makes it.
pub fn open(host: &Host, domain: Domain, kind: Type) -> Result<Socket> {
    let namespace = |name| File::open(format!("/proc/{}/ns/{name}", host.process_id()));
    let (user, net, (mut reader, writer)) = (namespace("user")?, namespace("net")?, io::pipe()?);
    let (domain, kind) = (i32::from(domain), i32::from(kind) | libc::SOCK_CLOEXEC);
    // SAFETY: the child has its own copy of our memory, as after `fork`, and makes only system calls.
    let status = unsafe {
        let flags = libc::c_long::from(libc::CLONE_FILES | libc::SIGCHLD);
        let child = libc::syscall(libc::SYS_clone, flags, 0_usize, 0_usize, 0_usize, 0_usize) as libc::pid_t;
        if child == 0 {
            let has_entered = [&user, &net].iter().all(|it| libc::setns(it.as_raw_fd(), 0) == 0);
            let socket = if has_entered { libc::socket(domain, kind, 0) } else { -1 };
            let is_told = socket >= 0 && libc::write(writer.as_raw_fd(), (&raw const socket).cast(), 4) == 4;
            libc::_exit(if is_told { 0 } else { *libc::__errno_location() });
        }
        let mut status = 0;
        ensure!(child > 0 && libc::waitpid(child, &raw mut status, 0) == child, io::Error::last_os_error());
        status
    };
    let cause = io::Error::from_raw_os_error(libc::WEXITSTATUS(status));
    ensure!(status == 0, "cannot open a socket on a test host: {cause}");
    let mut descriptor = [0; 4];
    reader.read_exact(&mut descriptor)?;
    // SAFETY: the child has opened it for us, and nothing else owns it.
    Ok(unsafe { Socket::from_raw_fd(i32::from_ne_bytes(descriptor)) })
}

/// Reads and writes the frames of an interface. Each has virtio's header before its Ethernet header.
pub fn packet(host: &Host, interface: &str) -> Result<Socket> {
    let listing = host.ip(&format!("-oneline link show {interface}"))?;
    let index = listing.split(':').next().context("the interface has no index")?.parse()?;
    // It takes no frame until it is bound.
    let (socket, on) = (open(host, Domain::PACKET, Type::RAW)?, 1_i32);
    socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
    // SAFETY: each pointer is to a value of the given size, and zeroes are a valid address.
    let is_bound = unsafe {
        let mut address: libc::sockaddr_ll = std::mem::zeroed();
        address.sll_family = libc::AF_PACKET as u16;
        address.sll_protocol = (libc::ETH_P_ALL as u16).to_be();
        address.sll_ifindex = index;
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_PACKET, PACKET_VNET_HDR, (&raw const on).cast(), 4)
            == 0
            && libc::bind(socket.as_raw_fd(), (&raw const address).cast(), size_of_val(&address) as u32) == 0
    };
    ensure!(is_bound, "cannot listen on {interface}: {}", io::Error::last_os_error());
    Ok(socket)
}
