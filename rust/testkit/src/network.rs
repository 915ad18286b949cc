//! Test networks made of Linux namespaces. They need no privileges, and no packet can leave them.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};

use crate::{scratch, skip, stdout_of};

const UNSHARE_ALL: [&str; 3] = ["--map-root-user", "--net", "--mount"];
const NO_NAMESPACES: &str = "it needs Linux user namespaces, util-linux and iproute2";
/// Set in a test process that `isolated` started.
const ISOLATED: &str = "DELTAPLAN_TEST_ISOLATED";

/// Whether this machine lets us make test networks.
pub fn namespaces_available() -> bool {
    static AVAILABLE: OnceLock<bool> = OnceLock::new();
    *AVAILABLE.get_or_init(|| Network::new().and_then(|network| network.host()).is_ok())
}

/// Runs a `#[test]`'s whole body in a process of its own, on a machine that has only loopback.
///
/// The body's sockets and children share that machine, so they may use fixed ports and broadcast. It
/// may also build a [`Network`]. Without namespaces the test is skipped.
pub fn isolated(body: impl FnOnce() -> Result<()>) -> Result<()> {
    if is_isolated() {
        return body();
    }
    if !namespaces_available() {
        return skip(NO_NAMESPACES);
    }
    let thread = std::thread::current();
    let test = thread.name().context("`isolated` must be called on a test's own thread")?;
    let machine = Host::alone()?;
    let mut command = machine.command(std::env::current_exe()?);
    let output =
        command.args([test, "--exact", "--include-ignored", "--nocapture"]).env(ISOLATED, "1").output()?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success() && stdout.contains(" 1 passed;"), "{stderr}{stdout}");
    print!("{stderr}{stdout}");
    Ok(())
}

pub(crate) fn is_isolated() -> bool {
    std::env::var_os(ISOLATED).is_some()
}

/// Hosts, and the switches between them.
#[derive(Clone)]
pub struct Network {
    /// Holds the bridges, and owns the user namespace that lets cables be moved into hosts.
    switch_host: Host,
}

impl Network {
    pub fn new() -> Result<Self> {
        Ok(Self { switch_host: Host::alone()? })
    }

    pub(crate) fn switch_host(&self) -> &Host {
        &self.switch_host
    }

    /// A new machine with only loopback.
    pub fn host(&self) -> Result<Host> {
        let mut unshare = self.switch_host.command("unshare");
        unshare.args(["--net", "--mount"]);
        Ok(Host { _switch_host: Some(self.switch_host.holder.clone()), ..Host::held_by(unshare)? })
    }

    pub fn switch(&self) -> Result<Switch> {
        let bridge = fresh_name("switch");
        self.switch_host.ip(&format!("link add {bridge} up type bridge"))?;
        Ok(Switch { switch_host: self.switch_host.clone(), bridge })
    }

    /// `N` new hosts on a new switch, at 10.77.0.1/24, 10.77.0.2/24 and so on, with no default route.
    pub fn lan<const N: usize>(&self) -> Result<[(Host, Cable); N]> {
        let switch = self.switch()?;
        let plugged = |number| {
            let host = self.host()?;
            let cable = switch.connect(&host, &format!("10.77.0.{number}/24"))?;
            Ok((host, cable))
        };
        let hosts = (1..=N).map(plugged).collect::<Result<Vec<_>>>()?;
        Ok(hosts.try_into().unwrap_or_else(|_| unreachable!("N hosts were made")))
    }
}

/// One machine: a network namespace and a mount namespace.
#[derive(Clone)]
pub struct Host {
    holder: Arc<Holder>,
    /// Keeps the host of the switches alive, because the cables end with it.
    _switch_host: Option<Arc<Holder>>,
}

impl Host {
    /// A machine with only loopback, which can't be connected to others.
    pub fn alone() -> Result<Self> {
        let mut unshare = Command::new("unshare");
        unshare.args(UNSHARE_ALL);
        Self::held_by(unshare)
    }

    /// The namespaces last while `cat` waits on our pipe, so they end with us even if we are killed.
    fn held_by(mut unshare: Command) -> Result<Self> {
        unshare.args(["sh", "-c", "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && echo ready && exec cat"]);
        let child = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context(NO_NAMESPACES)?;
        let mut holder = Holder(child);
        let mut greeting = String::new();
        BufReader::new(holder.0.stdout.as_mut().expect("stdout is piped")).read_line(&mut greeting)?;
        ensure!(greeting == "ready\n", "cannot make a test host: {NO_NAMESPACES}");
        Ok(Self { holder: Arc::new(holder), _switch_host: None })
    }

    /// A process that is on this host for as long as it exists.
    pub(crate) fn process_id(&self) -> u32 {
        self.holder.0.id()
    }

    /// A command that runs `program` on this host, under the process id that spawning it returns.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--target={}", self.process_id()));
        command.args(["--user", "--preserve-credentials", "--net", "--mount", "--wd=.", "--"]).arg(program);
        command
    }

    /// Runs a shell script on this host and returns what it printed.
    pub fn shell(&self, script: &str) -> Result<String> {
        run_script(self.command("sh"), script)
    }

    /// Runs `ip` on this host, as in `host.ip("route add default via 10.77.0.254")`.
    pub fn ip(&self, args: &str) -> Result<String> {
        self.shell(&format!("ip {args}"))
    }

    /// Gives this host its own content for an existing file, such as `/etc/hosts`.
    pub fn replace_file(&self, path: &str, content: &str) -> Result<()> {
        let folder = scratch()?;
        let file = folder.path().join("replacement");
        std::fs::write(&file, content)?;
        stdout_of(self.command("mount").arg("--bind").arg(file).arg(path)).map(drop)
    }
}

/// A command that runs `program` on `host`, or on this machine if there is none.
pub fn command_on(host: Option<&Host>, program: impl AsRef<OsStr>) -> Command {
    host.map_or_else(|| Command::new(&program), |host| host.command(&program))
}

struct Holder(Child);

impl Drop for Holder {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// An Ethernet switch.
pub struct Switch {
    switch_host: Host,
    bridge: String,
}

impl Switch {
    /// Gives `host` a new interface with `address` (such as `10.77.0.1/24`), cabled to this switch.
    pub fn connect(&self, host: &Host, address: &str) -> Result<Cable> {
        let (port, interface) = (fresh_name("port"), fresh_name("eth"));
        let (bridge, pid) = (&self.bridge, host.process_id());
        self.switch_host
            .ip(&format!("link add {port} up master {bridge} type veth peer name {interface} netns {pid}"))?;
        host.shell(&format!(
            "ip address add {address} broadcast + dev {interface}; ip link set {interface} up"
        ))?;
        let address = address.split('/').next().unwrap_or(address).to_owned();
        Ok(Cable { interface, address, switch_host: self.switch_host.clone(), bridge: bridge.clone(), port })
    }
}

/// A host's link to a switch. Dropping this leaves the link as it is.
pub struct Cable {
    /// The interface's name on the host.
    pub interface: String,
    /// The host's address on it, without the prefix length.
    pub address: String,
    switch_host: Host,
    bridge: String,
    port: String,
}

impl Cable {
    /// Loses every packet from now on, while the host still sees a live link.
    pub fn cut(&self) -> Result<()> {
        self.set("nomaster")
    }

    /// Pulls the plug: the host's interface loses its carrier.
    pub fn unplug(&self) -> Result<()> {
        self.set("down")
    }

    /// Undoes `cut` and `unplug`.
    pub fn plug(&self) -> Result<()> {
        self.set(&format!("up master {}", self.bridge))
    }

    /// Lets only `kbit` a second through to the host, behind a queue of 100 ms as in a home router.
    pub fn limit_downlink(&self, kbit: u32) -> Result<()> {
        let filter = format!("tbf rate {kbit}kbit burst 4000 latency 100ms");
        self.switch_host.shell(&format!("tc qdisc replace dev {} root {filter}", self.port)).map(drop)
    }

    /// Makes the cable's `host` cut its data into packets itself. Otherwise up to 64 KB cross as one, under
    /// one header.
    pub fn send_single_packets(&self, host: &Host) -> Result<()> {
        host.ip(&format!("link set {} gso_max_segs 1", self.interface)).map(drop)
    }

    /// All bytes that the switch has passed to the host, with every header.
    pub fn bytes_delivered(&self) -> Result<u64> {
        let script = format!("awk '$1 == \"{}:\" {{ print $10 }}' /proc/net/dev", self.port);
        Ok(self.switch_host.shell(&script)?.trim().parse()?)
    }

    fn set(&self, change: &str) -> Result<()> {
        self.switch_host.ip(&format!("link set {} {change}", self.port)).map(drop)
    }
}

/// Runs a script in the shell `sh`, with the system's tools on its path, and returns what it printed.
pub(crate) fn run_script(mut sh: Command, script: &str) -> Result<String> {
    stdout_of(sh.arg("-ec").arg(format!("PATH=$PATH:/usr/sbin:/sbin; {script}")))
}

pub(crate) fn fresh_name(kind: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("{kind}{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    fn frames_received(host: &Host, cable: &Cable) -> Result<u64> {
        let script = format!("awk '$1 == \"{}:\" {{ print $3 }}' /proc/net/dev", cable.interface);
        Ok(host.shell(&script)?.trim().parse()?)
    }

    #[test]
    fn an_isolated_test_can_reach_nothing_but_loopback() -> Result<()> {
        isolated(|| {
            let devices = std::fs::read_to_string("/proc/net/route")?;
            assert_eq!(devices.lines().skip(1).count(), 0, "{devices}");
            let socket = UdpSocket::bind("127.0.0.1:0")?;
            assert_eq!(socket.send_to(b"x", socket.local_addr()?)?, 1);
            Ok(())
        })
    }

    #[test]
    fn a_cut_cable_carries_nothing_until_plugged() -> Result<()> {
        isolated(|| {
            let [(sender, _), (receiver, cable)] = Network::new()?.lan()?;
            let arrives = || -> Result<bool> {
                let before = frames_received(&receiver, &cable)?;
                sender
                    .shell("bash -c 'for _ in $(seq 20); do echo >/dev/udp/10.77.0.2/9; sleep 0.1; done'")?;
                Ok(frames_received(&receiver, &cable)? >= before + 10)
            };
            assert!(arrives()?);
            cable.cut()?;
            assert!(!arrives()?);
            cable.plug()?;
            assert!(arrives()?);
            Ok(())
        })
    }

    #[test]
    fn a_replaced_file_is_seen_on_its_host_alone() -> Result<()> {
        isolated(|| {
            let network = Network::new()?;
            let (changed, other) = (network.host()?, network.host()?);
            changed.replace_file("/etc/hosts", "127.0.0.9 hill.test\n")?;
            assert!(changed.shell("cat /etc/hosts")?.contains("hill.test"));
            assert!(!other.shell("cat /etc/hosts")?.contains("hill.test"));
            Ok(())
        })
    }
}
