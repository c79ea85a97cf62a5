//! The health of the daemon's tasks, as their supervisor reports it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::Serialize;
use utoipa::ToSchema;

use crate::util::sync::Lock;

/// Empty in a command, which runs no tasks.
#[derive(Default)]
pub struct Tasks(Mutex<BTreeMap<&'static str, TaskState>>);

#[derive(Clone, Serialize, ToSchema)]
pub struct TaskState {
    pub name: &'static str,
    /// False from a failure until the restarted task has run for a while.
    pub healthy: bool,
    /// Since the daemon started.
    pub failures: u64,
    pub last_failure: Option<String>,
}

impl Tasks {
    pub fn note_healthy(&self, name: &'static str) {
        self.change(name, |task| task.healthy = true);
    }

    pub fn note_failure(&self, name: &'static str, cause: String) {
        self.change(name, |task| {
            task.healthy = false;
            task.failures += 1;
            task.last_failure = Some(cause);
        });
    }

    pub fn states(&self) -> Vec<TaskState> {
        self.0.locked().values().cloned().collect()
    }

    pub(super) fn trouble(&self) -> Option<String> {
        let task = self.states().into_iter().find(|task| !task.healthy)?;
        let (name, cause) = (task.name, task.last_failure?);
        Some(format!(
            "{name} has stopped, and is being restarted: {cause}"
        ))
    }

    fn change(&self, name: &'static str, change: impl FnOnce(&mut TaskState)) {
        let new = TaskState {
            name,
            healthy: true,
            failures: 0,
            last_failure: None,
        };
        change(self.0.locked().entry(name).or_insert(new));
    }
}
