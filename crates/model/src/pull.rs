//! Downloads a pinned model. This is the only code in hotdiff that uses the network.

use std::sync::Arc;

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, split_id};

use crate::{Checkpoint, Entry, Installed, ModelError, Progress, Store};

/// Fetches a model from Hugging Face, or from `HF_ENDPOINT`, and installs it.
/// One that is already installed and intact is left as it is.
pub fn pull(
    store: &Store,
    entry: &Entry,
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
) -> Result<Installed, ModelError> {
    let is_current =
        |installed: &Installed| installed.revision == entry.revision && installed.verify().is_ok();
    let current = || store.get(&entry.name).ok().flatten().filter(is_current);
    if let Some(installed) = current() {
        return Ok(installed);
    }
    // hf-hub ignores this variable.
    if std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| matches!(value.to_lowercase().as_str(), "1" | "on" | "yes" | "true"))
    {
        return Err(ModelError::Offline);
    }
    let staging = store.stage()?;
    // Another pull may have ended while this one waited.
    if let Some(installed) = current() {
        return Ok(installed);
    }
    let downloads = staging.path("downloads");
    let failed = |file: &str, cause: hf_hub::HFError| ModelError::Download {
        file: format!("{}/{file}", entry.repository),
        cause: cause.to_string(),
    };
    let (owner, name) = split_id(&entry.repository);
    let repository = HFClientSync::new().map_err(|cause| failed("", cause))?.model(owner, name);
    let mut done = 0;
    for file in Checkpoint::FILES {
        let reporter = Reporter { progress: progress.clone(), done, total: entry.download_bytes };
        let download = repository
            .download_file()
            .filename(file)
            .revision(&entry.revision)
            .local_dir(&downloads)
            .progress(reporter);
        let path = download.send().map_err(|cause| failed(file, cause))?;
        done += path.metadata().map_err(ModelError::io(&path))?.len();
    }
    staging.commit(staging.convert_pinned(entry, &Checkpoint::in_folder(&downloads), &*progress)?)
}

struct Reporter {
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
    /// The bytes of the files before this one.
    done: u64,
    total: u64,
}

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        let bytes = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().map(|file| file.bytes_completed).sum()
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => *bytes_completed,
            _ => return,
        };
        (self.progress)(Progress::Downloading(self.done + bytes, self.total));
    }
}
