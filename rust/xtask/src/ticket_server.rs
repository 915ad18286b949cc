//! Runs this program in the place of a game's backend. It gives anyone a ticket for any name, so it is only for trials.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use deltaplan_testkit::stdout_of;
use url::Url;

const MAX_REQUEST_BYTES: u64 = 8192;
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    address: IpAddr,
    /// The `deltaplan-server` that signs, with the key in its environment
    server: PathBuf,
}

/// Answers `GET /?player=ID&zone=CODE`.
pub fn run(options: &Options) -> Result<()> {
    let listener = TcpListener::bind((options.address, 0))?;
    println!("tickets at http://{}/", listener.local_addr()?);
    for socket in listener.incoming() {
        let mut socket = socket?;
        let (status, body) = match ticket_for(&socket, options) {
            Ok(ticket) => ("200 OK", ticket),
            Err(error) => ("400 Bad Request", format!("{error:#}")),
        };
        // A game in a browser comes from another origin.
        let headers =
            format!("Access-Control-Allow-Origin: *\r\nConnection: close\r\nContent-Length: {}", body.len());
        // A game that has hung up needs no answer.
        _ = write!(socket, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}");
    }
    Ok(())
}

fn ticket_for(socket: &TcpStream, options: &Options) -> Result<String> {
    socket.set_read_timeout(Some(TIMEOUT))?;
    let lines = BufReader::new(socket.take(MAX_REQUEST_BYTES)).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1)).context("it is no request")?;
    let url = Url::parse("http://localhost")?.join(target)?;
    let query: BTreeMap<_, _> = url.query_pairs().collect();
    let flag =
        |key| query.get(key).map(|value| format!("--{key}={value}")).context(format!("{key} is missing"));
    stdout_of(Command::new(&options.server).arg("ticket").args([flag("player")?, flag("zone")?]))
}
