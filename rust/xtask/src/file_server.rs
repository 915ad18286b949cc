//! Serves a web export from a process of its own, which can be on any host of a test network.

use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use deltaplan_testkit::web::{self, Isolation};
use deltaplan_testkit::{Host, Process, command_on};

#[derive(clap::Args)]
pub struct Options {
    address: SocketAddr,
    folder: PathBuf,
    #[arg(long)]
    isolated: bool,
}

/// Returns the server and its page's URL. `address` may have port 0.
pub fn start(
    host: Option<&Host>,
    address: &str,
    folder: &Path,
    isolation: Isolation,
) -> Result<(Process, String)> {
    let mut command = command_on(host, std::env::current_exe()?);
    command
        .args(["file-server", address])
        .arg(folder)
        .args((isolation == Isolation::On).then_some("--isolated"));
    Process::spawn_until("the file server", command, "files at")
}

pub fn run(options: &Options) -> Result<()> {
    let listener = TcpListener::bind(options.address)
        .with_context(|| format!("cannot listen on {}", options.address))?;
    println!("files at http://{}/", listener.local_addr()?);
    web::serve(&listener, &options.folder, if options.isolated { Isolation::On } else { Isolation::Off });
    Ok(())
}
