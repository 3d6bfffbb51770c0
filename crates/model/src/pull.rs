//! Downloads a pinned model. This is the only code in hotdiff that uses the network.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, split_id};

use crate::{Checkpoint, Entry, Installed, ModelError, Progress, Store};

const XET_HEADER: &str = "x-xet-hash";

type Cause = Box<dyn std::error::Error>;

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
    let failed = |file: &str, cause: Cause| ModelError::Download {
        file: format!("{}/{file}", entry.repository),
        cause: cause.to_string(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|cause| failed("", cause.into()))?;
    std::fs::create_dir_all(&downloads).map_err(ModelError::io(&downloads))?;

    let mut done = 0;
    for file in Checkpoint::FILES {
        let reporter = Reporter {
            progress: progress.clone(),
            done,
            total: entry.download_bytes,
        };
        let download = runtime.block_on(download(entry, file, &downloads, reporter));
        download.map_err(|cause| failed(file, cause))?;
        let path = downloads.join(file);
        done += path.metadata().map_err(ModelError::io(&path))?.len();
    }
    staging.commit(staging.convert_pinned(entry, &Checkpoint::in_folder(&downloads), &*progress)?)
}

/// Saves one of a model's files in `folder`.
async fn download(
    entry: &Entry,
    file: &str,
    folder: &Path,
    reporter: Reporter,
) -> Result<(), Cause> {
    let http = reqwest::Client::builder().user_agent("hotdiff").build()?;
    let hub = HFClient::builder().client(http.clone()).build()?;
    let url = format!(
        "{}/{}/resolve/{}/{file}",
        hub.endpoint(),
        entry.repository,
        entry.revision
    );

    // hf-hub takes up every offer of Xet, and then talks to whichever hosts the mirror names. Such
    // a mirror serves the file at its usual address too.
    if http
        .head(&url)
        .send()
        .await?
        .headers()
        .contains_key(XET_HEADER)
    {
        let mut response = http.get(&url).send().await?.error_for_status()?;
        let (mut saved, mut bytes) = (File::create(folder.join(file))?, 0);
        while let Some(chunk) = response.chunk().await? {
            saved.write_all(&chunk)?;
            bytes += chunk.len() as u64;
            reporter.report(bytes);
        }
        return Ok(());
    }

    let (owner, name) = split_id(&entry.repository);
    let repository = hub.model(owner, name);
    let request = repository
        .download_file()
        .filename(file)
        .revision(&entry.revision);
    request.local_dir(folder).progress(reporter).send().await?;
    Ok(())
}

struct Reporter {
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
    /// The bytes of the files before this one.
    done: u64,
    total: u64,
}

impl Reporter {
    fn report(&self, bytes_of_this_file: u64) {
        (self.progress)(Progress::Downloading(
            self.done + bytes_of_this_file,
            self.total,
        ));
    }
}

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        if let ProgressEvent::Download(DownloadEvent::Progress { files }) = event {
            self.report(files.iter().map(|file| file.bytes_completed).sum());
        }
    }
}
