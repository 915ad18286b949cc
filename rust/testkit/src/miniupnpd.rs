//! miniupnpd on a router of the test internet. It speaks UPnP, NAT-PMP and PCP.

use std::fs;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::nat::Router;
use crate::{Host, Process, is_installed, isolated, scratch, skip};

/// Like [`isolated`], for a test that needs the program.
pub fn with_miniupnpd(body: impl FnOnce() -> Result<()>) -> Result<()> {
    if is_installed("miniupnpd") { isolated(body) } else { skip("it needs miniupnpd, built for nftables") }
}

/// A rule in the router's firewall.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Forward {
    pub is_udp: bool,
    pub external_port: u16,
    /// As `ip:port`.
    pub to: String,
}

/// Dropping it kills the program, and leaves its rules in force.
pub struct Miniupnpd {
    pub process: Process,
    router: Host,
    folder: TempDir,
}

impl Miniupnpd {
    /// Starts with no mappings, as after a power cut. `settings` are further lines of its configuration file.
    pub fn start(router: &Router, settings: &[&str]) -> Result<Self> {
        // These are the names of the chains that it fills.
        router.host.shell(
            "nft 'table inet filter; delete table inet filter; table inet filter {
                chain miniupnpd {}; chain prerouting_miniupnpd {}; chain postrouting_miniupnpd {};
                chain prerouting { type nat hook prerouting priority -110; jump prerouting_miniupnpd; };
            }'",
        )?;
        // With no system log to take its lines, it would write each to the real machine's console, which is slow.
        router.host.shell("[ ! -e /dev/console ] || mount --bind /dev/null /dev/console")?;
        let folder = scratch()?;
        let file = |name| folder.path().join(name);
        let (outside, inside) = (&router.wan.interface, &router.lan.interface);
        // A later line can't switch a protocol off again.
        let speaks = |protocol| !settings.contains(&format!("enable_{protocol}=no").as_str());
        let mut lines = vec![
            format!("ext_ifname={outside}\nlistening_ip={inside}\nlease_file={}", file("leases").display()),
            "secure_mode=yes\nmin_lifetime=1\nuuid=00000000-0000-0000-0000-000000000001".to_owned(),
        ];
        lines.extend(
            ["upnp", "natpmp"].into_iter().filter(|it| speaks(*it)).map(|it| format!("enable_{it}=yes")),
        );
        fs::write(file("conf"), format!("{}\n{}\n", lines.join("\n"), settings.join("\n")))?;
        let mut command = router.host.command("miniupnpd");
        command.args(["-d", "-4", "-f"]).arg(file("conf")).arg("-P").arg(file("pid"));
        let mut process = Process::spawn("miniupnpd", command)?;
        let last_socket = if speaks("natpmp") { "NAT-PMP/PCP traffic" } else { "HTTP listening" };
        process.wait_for(last_socket, std::time::Duration::from_secs(60))?;
        Ok(Self { process, router: router.host.clone(), folder })
    }

    /// What the kernel forwards, with TCP first.
    pub fn forwards(&self) -> Result<Vec<Forward>> {
        let listing = self.router.shell("nft -nn list chain inet filter prerouting_miniupnpd")?;
        let read = |rule: &str| {
            let words: Vec<&str> = rule.split_whitespace().collect();
            let after = |word| Some(*words.get(words.iter().position(|it| *it == word)? + 1)?);
            let is_udp = words.iter().any(|word| ["udp", "17", "0x11"].contains(word));
            Some(Forward {
                is_udp,
                external_port: after("dport")?.parse().ok()?,
                to: after("to")?.to_owned(),
            })
        };
        let rules = listing.lines().filter(|line| line.contains("dnat"));
        let mut forwards = rules.map(|it| read(it).context(it.to_owned())).collect::<Result<Vec<_>>>()?;
        forwards.sort();
        Ok(forwards)
    }

    /// When each lease ends, in seconds on the router's own clock. A permanent one reads 0.
    pub fn lease_ends(&self) -> Vec<u64> {
        let leases = fs::read_to_string(self.folder.path().join("leases")).unwrap_or_default();
        leases.lines().filter_map(|lease| lease.split(':').nth(4)?.parse().ok()).collect()
    }
}
