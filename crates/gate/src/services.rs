//! What one gate owns, and every step of a call shares.

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use byleave_policy::{Dirs, Disk, MachineFacts, Tool, Verdict};
use byleave_store::{Clock, Outcome, Store};
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use crate::approvals::waiters::Waiters;
use crate::call::Call;
use crate::config::cache::ConfigCache;
use crate::moment::Moment;
use crate::notifier::Notifier;
use crate::observer::{Observation, Observer};

pub struct Services {
    pub store: Store,
    pub dirs: Dirs,
    pub config: ConfigCache,
    pub notifier: Arc<dyn Notifier>,
    pub observer: Option<Arc<dyn Observer>>,
    pub machine: Arc<dyn MachineFacts>,
    pub waiters: Arc<Waiters>,
    /// Writes that must be completed even if their call is dropped.
    pub background_tasks: TaskTracker,
}

/// How a call has ended, for the observer.
pub struct Ended<'a> {
    pub call: &'a Call,
    pub tool: Option<&'a Tool>,
    pub verdict: Verdict,
    pub outcome: Outcome,
    pub arrival: Moment,
}

impl Services {
    pub fn clock(&self) -> &dyn Clock {
        self.store.clock()
    }

    /// What the policy may learn of this machine.
    pub fn facts(&self) -> io::Result<Disk> {
        let own_ports = self.notifier.own_ports()?;
        let machine = Some(Arc::clone(&self.machine));
        Ok(Disk { own_ports, machine })
    }

    /// Starts a task from code that may run while the runtime shuts down, such as `Drop`.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Ok(runtime) = Handle::try_current() {
            self.background_tasks.spawn_on(task, &runtime);
        }
    }

    pub fn observe(&self, ended: Ended<'_>) {
        let Some(observer) = &self.observer else {
            return;
        };

        // An unreadable message's method is the client's own text, which is no label for a metric.
        let Some(method) = ended.call.method() else {
            return;
        };

        let duration = ended.arrival.elapsed(self.clock());
        let now = SystemTime::now();

        observer.call_ended(&Observation {
            method: method.as_str(),
            server: &ended.call.server,
            tool: ended.tool.map_or("", |tool| &tool.name),
            verdict: ended.verdict.as_str(),
            outcome: ended.outcome.as_str(),
            started: now.checked_sub(duration).unwrap_or(now),
            duration,
            traceparent: ended.call.traceparent.as_deref(),
        });
    }
}
