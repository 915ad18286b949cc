//! nginx with the site file that the project ships.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::{Host, Process, root};

/// The name in the shipped proxy files.
pub const DOMAIN: &str = "relay.example.org";

/// Runs it in `folder`, which must hold `fullchain.pem` and `privkey.pem` for [`DOMAIN`].
pub fn start(host: &Host, folder: &Path) -> Result<Process> {
    let site = fs::read_to_string(root().join("rust/server/deploy/nginx.conf"))?;
    let site = site.replace(&format!("/etc/letsencrypt/live/{DOMAIN}/"), "");
    let buffers =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let main = format!(
        "daemon off; master_process off; user root; pid nginx.pid; error_log stderr; events {{}}\n\
         http {{ access_log off; {} {site} }}",
        buffers.concat()
    );
    fs::write(folder.join("nginx.conf"), main)?;
    let mut command = host.command("nginx");
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
    Process::spawn("nginx", command)
}
