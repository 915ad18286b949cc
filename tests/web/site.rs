//! A small internet with one public machine, which runs the relay and serves the exports behind the shipped nginx.conf.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deltaplan_testkit::browser::{Browser, Tab};
use deltaplan_testkit::nat::{FarHost, Home, Internet, Nat};
use deltaplan_testkit::nginx::{self, DOMAIN};
use deltaplan_testkit::{Game, Host, Launch, Process, root, scratch};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PublicKeyData};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::exports::{self, Export};
use crate::harness::{Stage, TIMEOUT, program};

pub const RELAY: &str = "wss://relay.example.org";
/// The option that sends a role to the relay.
pub const AT_RELAY: &str = "address=wss://relay.example.org";
/// Another name of the same machine, and so another origin.
pub const OTHER_DOMAIN: &str = "copycat.example.org";
/// For a game whose picture nobody looks at.
pub const UNSEEN: [&str; 3] = ["--disable-render-loop", "--audio-driver", "Dummy"];
const STATE_FILE: &str = "state.json";
const WORKER_SECRET: (&str, &str) = ("DELTAPLAN_WORKER_SECRET", "the secret of the workers");

pub struct Site {
    pub stage: Stage,
    pub public_address: String,
    pub relay: Process,
    internet: Internet,
    host: Host,
    trusted_key: [u8; 32],
    _nginx: Process,
    _far_host: Option<FarHost>,
    folder: TempDir,
}

impl Site {
    pub fn new() -> Result<Self> {
        let internet = Internet::new()?;
        let (host, cable) = internet.public_host()?;
        Self::on(internet, host, cable.address, None)
    }

    /// A direct path is taken only if it is no slower. With the site this far, no load can make it seem so.
    pub fn far_away() -> Result<Self> {
        let internet = Internet::new()?;
        let far = internet.far_host(Duration::from_millis(150))?;
        Self::on(internet, far.host.clone(), far.public_address.clone(), Some(far))
    }

    fn on(internet: Internet, host: Host, public_address: String, far_host: Option<FarHost>) -> Result<Self> {
        let folder = scratch()?;
        let trusted_key = write_certificates(&folder, &public_address)?;
        let mut nginx = nginx::start_with_game(&host, folder.path(), &exports::folder())?;
        let deadline = Instant::now() + TIMEOUT;
        while !folder.path().join("nginx.pid").exists() {
            ensure!(Instant::now() < deadline, nginx.failure("does not start"));
            sleep(Duration::from_millis(20));
        }
        let (stage, relay) = (Stage::new()?, start_relay(&host, &folder)?);
        Ok(Self {
            stage,
            public_address,
            relay,
            internet,
            host,
            trusted_key,
            _nginx: nginx,
            _far_host: far_host,
            folder,
        })
    }

    /// It goes on from its state file and its database.
    pub fn start_relay_again(&mut self) -> Result<()> {
        self.relay = start_relay(&self.host, &self.folder)?;
        Ok(())
    }

    pub fn state_file(&self) -> PathBuf {
        self.folder.path().join(STATE_FILE)
    }

    pub fn start_worker(&mut self) -> Result<Game> {
        let launch =
            self.stage.project().launch("a worker").on(&self.host).engine_args(["res://worker.tscn"]);
        let worker =
            launch.args(["--match-worker=127.0.0.1:8080"]).env(WORKER_SECRET.0, WORKER_SECRET.1).start()?;
        self.relay.wait_for("worker takes matches", TIMEOUT).map(|_| worker)
    }

    pub fn access_log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.folder.path().join(nginx::ACCESS_LOG))?)
    }

    /// A home behind the usual kind of router.
    pub fn home(&self) -> Result<Home> {
        self.home_behind(Nat::PortRestricted)
    }

    pub fn home_behind(&self, nat: Nat) -> Result<Home> {
        let home = self.internet.home(nat)?;
        self.teach_names(&home.host).map(|()| home)
    }

    pub fn teach_names(&self, host: &Host) -> Result<()> {
        // Chromium's WebRTC asks for a name with its final dot, which only a DNS server takes for the same.
        host.replace_file(
            "/etc/hosts",
            &format!("{} {DOMAIN} {DOMAIN}. {OTHER_DOMAIN}\n", self.public_address),
        )
    }

    pub fn browser(&self, home: &Home) -> Result<Browser> {
        Browser::start(&home.host, &[self.trusted_key])
    }

    pub fn page(&self, export: Export) -> Result<String> {
        Ok(format!("https://{DOMAIN}/{}/", export.made()?))
    }

    /// Lets a desktop game at that home reach the relay.
    pub fn at<'a>(&self, home: &'a Home, launch: Launch<'a>) -> Launch<'a> {
        launch.on(&home.host).env("SSL_CERT_FILE", self.folder.path().join("authority.pem"))
    }

    pub fn desktop<'a>(&'a self, home: &'a Home, role: &str) -> Launch<'a> {
        self.at(home, self.stage.role(role))
    }

    /// The role in a new browser, on the export without threads.
    pub fn web(&self, home: &Home, role: &str) -> Result<Launch<'_>> {
        let page = self.page(Export::Tests)?;
        Ok(self.web_in(self.browser(home)?.tab()?, &page, role))
    }

    pub fn web_in(&self, tab: Tab, url: &str, role: &str) -> Launch<'_> {
        self.stage.role(role).engine_args(UNSEEN).in_tab(tab, url)
    }
}

fn start_relay(host: &Host, folder: &TempDir) -> Result<Process> {
    let settings = fs::read_to_string(root().join("rust/server/deploy/deltaplan-server.default"))?;
    let settings = settings.lines().filter(|line| !line.starts_with('#')).filter_map(|it| it.split_once('='));
    let mut command = host.command(program("deltaplan-server"));
    command.envs(settings).envs([WORKER_SECRET]).arg("--log-level=debug");
    command.arg(format!("--allowed-origin=https://{DOMAIN}"));
    command.arg("--state-file").arg(folder.path().join(STATE_FILE));
    command.arg("--database").arg(folder.path().join("matches"));
    Process::serve(command)
}

/// Returns the hash by which a browser trusts the site's key.
fn write_certificates(folder: &TempDir, address: &str) -> Result<[u8; 32]> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "The test's own");
    let (authority, key) =
        (CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, KeyPair::generate()?);
    let names = [DOMAIN, OTHER_DOMAIN, address].map(str::to_owned);
    let certificate = CertificateParams::new(names)?.signed_by(&key, &authority)?;
    for (name, content) in [
        ("authority.pem", authority.pem()),
        ("fullchain.pem", certificate.pem()),
        ("privkey.pem", key.serialize_pem()),
    ] {
        fs::write(folder.path().join(name), content)?;
    }
    Ok(Sha256::digest(key.subject_public_key_info()).into())
}
