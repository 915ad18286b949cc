//! nginx with the site file that the project ships.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::{Host, Process, root};

/// The name in the shipped proxy files.
pub const DOMAIN: &str = "relay.example.org";
/// Where they look for a web export.
pub const GAME_FOLDER: &str = "/var/www/deltaplan";
/// In the folder that it runs in.
pub const ACCESS_LOG: &str = "access.log";

/// Runs it in `folder`, which must hold `fullchain.pem` and `privkey.pem` for [`DOMAIN`]. A web export may
/// lie in its `game`.
pub fn start(host: &Host, folder: &Path) -> Result<Process> {
    start_with_game(host, folder, &folder.join("game"))
}

/// The same, with the web export in `game`.
pub fn start_with_game(host: &Host, folder: &Path, game: &Path) -> Result<Process> {
    let site = fs::read_to_string(root().join("rust/server/deploy/nginx.conf"))?;
    let site = site.replace(&format!("/etc/letsencrypt/live/{DOMAIN}/"), "");
    let site = site.replace(GAME_FOLDER, &format!("{game:?}"));
    let buffers =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let main = format!(
        "daemon off; master_process off; user root; pid nginx.pid; error_log stderr; events {{}}\n\
         http {{ access_log {ACCESS_LOG}; {} {site} }}",
        buffers.concat()
    );
    fs::write(folder.join("nginx.conf"), main)?;
    let mut command = host.command("nginx");
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
    Process::spawn("nginx", command)
}
