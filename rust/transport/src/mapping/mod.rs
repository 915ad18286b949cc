//! Asks the router to forward a relay's port, over UPnP, NAT-PMP or PCP, and says whether the internet reaches it.

mod answer;
mod http;
mod keeper;
mod lease;
mod networks;
mod pmp;
mod router;
mod ssdp;
mod upnp;

use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use deltaplan_zone::reach::Reachability;
use tokio::sync::watch;

use crate::background::Background;
use crate::config::MappingConfig;
use crate::lock;
use keeper::Keeper;

/// A request that is under way at a slow router is seen through, so that its mapping can still be removed.
const LINGER: Duration = Duration::from_secs(30);

type Report = Box<dyn Fn(Reachability) + Send>;
type Turn = tokio::sync::Mutex<()>;

/// One entry for each port that a thread works on.
static TURNS: Mutex<Vec<(u16, Weak<Turn>)>> = Mutex::new(Vec::new());

/// Keeps a port mapped from a thread of its own. Dropping it returns at once, and that thread removes the mapping.
pub struct Mapper {
    thread: Option<Background>,
    report: Arc<Mutex<Option<Report>>>,
    /// The thread stops when this is dropped.
    _running: watch::Sender<()>,
}

impl Mapper {
    /// `report` hears `Asking` before this returns, then each change on the thread, and nothing after the drop.
    pub fn start(config: MappingConfig, report: impl Fn(Reachability) + Send + 'static) -> io::Result<Self> {
        let thread = Background::start_lingering("deltaplan-mapping", LINGER)?;
        report(Reachability::asking());
        let report = Arc::new(Mutex::new(Some(Box::new(report) as Report)));
        let (running, stop) = watch::channel(());
        let (listener, busy, turn) = (report.clone(), thread.busy(), turn_for(config.port));
        thread.handle().spawn(async move {
            let (_busy, _turn) = (busy, turn.lock().await);
            let report = |reachability| lock(&listener).iter().for_each(|it| it(Clone::clone(&reachability)));
            Keeper::new(config, stop).run(report).await;
        });
        Ok(Self { thread: Some(thread), report, _running: running })
    }
}

impl Drop for Mapper {
    fn drop(&mut self) {
        lock(&self.report).take();
        if let Some(thread) = self.thread.take() {
            thread.finish();
        }
    }
}

/// A game that hosts again at once must wait for its last thread, which would otherwise remove the new mapping.
fn turn_for(port: u16) -> Arc<Turn> {
    let mut turns = lock(&TURNS);
    turns.retain(|(_, turn)| turn.strong_count() > 0);
    turns.iter().filter(|(taken, _)| *taken == port).find_map(|(_, turn)| turn.upgrade()).unwrap_or_else(
        || {
            let turn = Arc::default();
            turns.push((port, Arc::downgrade(&turn)));
            turn
        },
    )
}
