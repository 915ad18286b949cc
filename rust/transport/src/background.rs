//! A thread with an event loop, and the timer that wakes a state machine on it.

use std::io;
use std::thread::JoinHandle;
use std::time::Duration;

use deltaplan_link::Time;
use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc, oneshot};

use crate::{clock, threads};

/// How long a thread goes on for its peers to hear the last messages.
const LINGER: Duration = Duration::from_secs(2);

/// Each task that still has messages to send holds a clone.
#[derive(Clone)]
pub(crate) struct Busy {
    _sender: mpsc::Sender<()>,
}

/// Dropping it ends every task on the thread, and closes their sockets before it returns.
pub(crate) struct Background {
    handle: Handle,
    busy: Busy,
    /// A message asks the thread to wait for its busy tasks.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Background {
    pub fn start(name: &str) -> io::Result<Self> {
        Self::start_lingering(name, LINGER)
    }

    pub fn start_lingering(name: &str, linger: Duration) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let ((stop, stopped), (busy, mut all_done)) = (oneshot::channel(), mpsc::channel(1));
        let thread = std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            runtime.block_on(async {
                if stopped.await.is_ok() {
                    let _ = tokio::time::timeout(linger, all_done.recv()).await;
                }
            });
        })?;
        Ok(Self { handle, busy: Busy { _sender: busy }, running: Some((stop, thread)) })
    }

    /// Uses an event loop that its owner runs and ends.
    pub fn borrow(handle: Handle) -> Self {
        Self { handle, busy: Busy { _sender: mpsc::channel(1).0 }, running: None }
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    pub fn busy(&self) -> Busy {
        self.busy.clone()
    }

    /// Returns at once. The thread ends when no task is [`Busy`], or when it has lingered for long enough.
    pub fn finish(mut self) {
        if let Some((stop, thread)) = self.running.take() {
            let _ = stop.send(());
            threads::let_finish(thread);
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// The deadline that a timer task sleeps for. It lives beside the state machine, under its lock.
#[derive(Default)]
pub(crate) struct Alarm(Option<Time>);

impl Alarm {
    /// Wakes the task only if the deadline came closer. One that moved away costs one idle call.
    pub fn set(&mut self, deadline: Option<Time>, task: &Notify) {
        if deadline.is_some_and(|new| self.0.is_none_or(|old| new < old)) {
            self.0 = deadline;
            task.notify_one();
        }
    }

    /// For the task itself, after it has handled the timeout.
    pub fn rearm(&mut self, deadline: Option<Time>) -> Option<Time> {
        self.0 = deadline;
        deadline
    }
}

/// Calls `tick` now, whenever `wake` is notified, and at each deadline that `tick` returns.
pub(crate) async fn run_timer(wake: &Notify, mut tick: impl FnMut() -> Option<Time>) {
    loop {
        let deadline = tick();
        tokio::select! {
            () = wake.notified() => {}
            () = clock::sleep_until(deadline) => {}
        }
    }
}
