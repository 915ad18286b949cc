//! Opening the server's port in the same way on every system.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use socket2::{Domain, Socket, Type};

/// Connections that may wait to be accepted.
const BACKLOG: i32 = 1024;

/// Listens on one address, or with `None` on every address of IPv4 and IPv6. Port 0 picks a free one.
pub fn listen(ip: Option<IpAddr>, port: u16) -> io::Result<TcpListener> {
    let is_taken =
        |result: &io::Result<TcpListener>| result.as_ref().is_err_and(|e| e.kind() == ErrorKind::AddrInUse);
    // macOS and Windows let a wildcard listener open beside one on 127.0.0.1 or ::1, which would then get
    // the host's own connection, and a dual-stack one beside one on 0.0.0.0, which would get every guest.
    let rivals: &[IpAddr] =
        &[Ipv4Addr::LOCALHOST.into(), Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::LOCALHOST.into()];
    let rivals = rivals.iter().filter(|rival| rival.is_ipv4() || ip.is_none_or(|ip| ip.is_ipv6()));
    if ip.is_none_or(|ip| ip.is_unspecified())
        && port != 0
        && rivals.into_iter().any(|rival| is_taken(&bind((*rival, port).into())))
    {
        return Err(ErrorKind::AddrInUse.into());
    }
    let listener = bind((ip.unwrap_or(Ipv6Addr::UNSPECIFIED.into()), port).into());
    if ip.is_none() && listener.is_err() && !is_taken(&listener) {
        // The machine has no IPv6.
        return bind((Ipv4Addr::UNSPECIFIED, port).into());
    }
    listener
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // Unix needs it to listen again at once. Windows doesn't, and there it would let others steal the port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&address.into()).map_err(|error| match error.kind() {
        // Windows says this of a port that Hyper-V has reserved, or that a program holds exclusively.
        ErrorKind::PermissionDenied if cfg!(windows) => io::Error::new(ErrorKind::AddrInUse, error),
        _ => error,
    })?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
