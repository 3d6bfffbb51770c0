//! One file that carries a model to another machine.
//!
//! It is a plain tar archive of the model's folder with a list of hashes, so that whoever guards
//! the way in can inspect it with `tar` and `sha256sum`. The manifest has its version.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::Installed;
use crate::store::{LICENCE, MANIFEST, WEIGHTS};

const HASHES: &str = "SHA256SUMS";
/// Several times the largest model that a laptop can run. Compressed files could claim any size.
const LARGEST_FILE: u64 = 64 << 30;

impl Installed {
    /// Writes the model, with the text of its licence, as one file that
    /// [`Store::import`](crate::Store::import) installs. The same model gives the same bytes.
    pub fn export(&self, licence: Option<&[u8]>, out: impl Write) -> io::Result<()> {
        let manifest = serde_json::to_vec_pretty(self)?;
        let texts: Vec<_> = [(MANIFEST, &manifest[..])]
            .into_iter()
            .chain(licence.map(|it| (LICENCE, it)))
            .collect();
        let hashes: String = (texts.iter())
            .map(|(name, text)| (*name, hex::encode(Sha256::digest(text))))
            .chain([(WEIGHTS, self.sha256.clone())])
            .map(|(name, hash)| format!("{hash}  {name}\n"))
            .collect();

        let mut archive = tar::Builder::new(out);
        let mut append = |name: &str, size: u64, contents: &mut dyn Read| {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, contents)
        };
        for (name, mut text) in texts.into_iter().chain([(HASHES, hashes.as_bytes())]) {
            append(name, text.len() as u64, &mut text)?;
        }
        let mut weights = File::open(&self.path)?;
        append(WEIGHTS, weights.metadata()?.len(), &mut weights)?;
        archive.into_inner()?.flush()
    }
}

pub(crate) fn recognizes(start: &[u8]) -> bool {
    start.get(257..262) == Some(b"ustar")
}

/// Takes only a bundle's own files, so that no path or link in it leads out of `folder`.
pub(crate) fn unpack(bundle: impl Read, folder: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(bundle).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let name = [MANIFEST, WEIGHTS, LICENCE, HASHES]
            .into_iter()
            .find(|it| path.ends_with(it));
        let Some(name) = name.filter(|_| entry.header().entry_type().is_file()) else {
            continue;
        };
        if entry.size() > LARGEST_FILE {
            return Err(io::Error::other(format!(
                "{name} is over {} GiB",
                LARGEST_FILE >> 30
            )));
        }
        if io::copy(&mut entry, &mut File::create(folder.join(name))?)? < entry.size() {
            return Err(io::Error::other("it is cut short"));
        }
    }
    Ok(())
}

/// Copies the files of a bundle that was unpacked by hand, or of another store's model.
pub(crate) fn copy(from: &Path, folder: &Path) -> io::Result<()> {
    let present = [MANIFEST, WEIGHTS, LICENCE, HASHES]
        .into_iter()
        .filter(|it| from.join(it).exists());
    for name in present {
        io::copy(
            &mut File::open(from.join(name))?,
            &mut File::create(folder.join(name))?,
        )?;
    }
    Ok(())
}

/// The model that an unpacked bundle holds, or what is wrong with it.
pub(crate) fn open(folder: &Path) -> Result<Installed, String> {
    if let Some(name) = [MANIFEST, WEIGHTS]
        .iter()
        .find(|name| !folder.join(name).exists())
    {
        return Err(format!("it has no {name}"));
    }
    let hashes = std::fs::read_to_string(folder.join(HASHES)).unwrap_or_default();
    _ = std::fs::remove_file(folder.join(HASHES));
    let has_hash =
        |name: &str, hash: &str| crate::sha256(&folder.join(name)).is_ok_and(|it| it == hash);
    let changed = |name| format!("its {name} does not have the hash that it was exported with");
    for name in [MANIFEST, LICENCE] {
        let listed = hashes.lines().find_map(|line| line.strip_suffix(name));
        if listed.is_some_and(|hash| !has_hash(name, hash.trim())) {
            return Err(changed(name));
        }
    }
    let model = Installed::in_folder(folder).map_err(|cause| cause.into_cause())?;
    if has_hash(WEIGHTS, &model.sha256) {
        Ok(model)
    } else {
        Err(changed(WEIGHTS))
    }
}
