//! Does a tool's work on a thread of its own, so that the server can report its progress and can
//! stop waiting for it.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use hotdiff_engine::Steps;
use hotdiff_report::{printable, wording};
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ProgressNotificationParam};
use rmcp::service::RequestContext;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{Server, answer};

/// What the work of a tool has of the call that waits for it.
#[derive(Clone)]
pub(super) struct Call {
    messages: UnboundedSender<String>,
    stop: Arc<Mutex<Stop>>,
}

/// What is to be done once nobody waits for the work any longer.
#[derive(Default)]
struct Stop {
    action: Option<Box<dyn FnOnce() + Send>>,
    is_due: bool,
}

/// Stops the work when it is dropped, as it is if the call is cancelled or the server ends.
struct Waiting(Arc<Mutex<Stop>>);

impl Call {
    /// Tells the client how far the work has come.
    pub fn report(&self, message: &str) {
        _ = self.messages.send(printable(message));
    }

    /// Returns a listener that reports each of the engine's steps.
    pub fn steps(&self) -> Steps {
        let call = self.clone();
        Steps::new(move |step| call.report(&wording::progress::step(step)))
    }

    /// Says how to stop the work from now on, or that there is no way. Work that has none runs to
    /// its end, unheard.
    pub fn stop_by(&self, action: Option<Box<dyn FnOnce() + Send>>) {
        let mut stop = self.stop.lock().unwrap_or_else(PoisonError::into_inner);
        stop.action = action;
        stop.act_if_due();
    }
}

impl Stop {
    fn act_if_due(&mut self) {
        if let Some(action) = self.action.take_if(|_| self.is_due) {
            action();
        }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let mut stop = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        stop.is_due = true;
        stop.act_if_due();
    }
}

impl Server {
    /// Does some work, passes its progress on if the client asked for that, and answers with its
    /// result. An error is an answer too, so that the agent can read it and mend its call.
    pub(super) async fn work(
        &self,
        context: RequestContext<RoleServer>,
        work: impl FnOnce(&Self, &Call) -> Result<Value> + Send + 'static,
    ) -> CallToolResult {
        let (messages, mut received) = unbounded_channel();
        let waiting = Waiting(Arc::default());
        let call = Call {
            messages,
            stop: waiting.0.clone(),
        };
        let server = self.clone();
        let mut task = tokio::task::spawn_blocking(move || work(&server, &call));

        let mut reported = 0.0;
        let outcome = loop {
            tokio::select! {
                // Progress that is still queued goes out before the answer.
                biased;
                () = context.ct.cancelled() => break Err(anyhow!("the call was cancelled")),
                Some(message) = received.recv() => {
                    reported += 1.0;
                    if let Some(token) = context.meta.get_progress_token() {
                        let progress = ProgressNotificationParam::new(token, reported);
                        _ = context.peer.notify_progress(progress.with_message(message)).await;
                    }
                }
                outcome = &mut task => break outcome.unwrap_or_else(|cause| Err(cause.into())),
            }
        };
        match outcome {
            Ok(value) => CallToolResult::structured(value),
            Err(cause) => CallToolResult::structured_error(answer::failure(&cause)),
        }
    }
}
