//! Installs a model from local files: a bundle, a GGUF file or a Hugging Face folder.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use crate::store::{LICENCE, MANIFEST, Staging, WEIGHTS, is_name};
use crate::{
    Catalogue, Checkpoint, Installed, Model, ModelError, Passage, Progress, Quantization, Store,
    bundle, model, sha256,
};

const POINTER: &[u8] = b"version https://git-lfs";
const ONLY_A_POINTER: &str =
    "its weights are only a Git LFS pointer, which `git lfs pull` replaces";

/// What to import, and how.
#[derive(Clone, Copy, Debug)]
pub struct Import<'a> {
    /// A file or a folder, told by its content.
    pub source: &'a Path,
    /// What to call the model, if not what it calls itself.
    pub name: Option<&'a str>,
    /// Whether it may take the place of another, intact model of that name.
    pub replace: bool,
    /// A checkpoint with the hashes of one of these is installed as that one.
    pub catalogue: &'a Catalogue,
}

impl Store {
    /// Installs a model once it is known to be whole and to run.
    pub fn import(
        &self,
        import: Import<'_>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Installed, ModelError> {
        let source = import.source;
        source.metadata().map_err(ModelError::io(source))?;
        let refused = |cause| ModelError::NotImportable {
            path: source.to_owned(),
            cause,
        };
        let staging = self.stage()?;
        let mut model = if source.is_dir() {
            from_folder(&staging, source, import.catalogue, progress)
        } else {
            from_file(&staging, source)
        }
        .map_err(refused)?;
        model.name = import.name.unwrap_or(&model.name).to_lowercase();
        if !is_name(&model.name) {
            return Err(ModelError::BadName(model.name));
        }
        let other = self
            .get(&model.name)
            .ok()
            .flatten()
            .filter(|it| it.sha256 != model.sha256);
        if !import.replace && other.is_some_and(|other| other.verify().is_ok()) {
            return Err(ModelError::NameTaken(model.name));
        }
        Model::load(&model.path)
            .and_then(|loaded| loaded.read(&[[Passage::Scored("one, two, three")]]))
            .map_err(|cause| refused(cause.into_cause()))?;
        staging.commit(model)
    }
}

fn from_file(staging: &Staging<'_>, path: &Path) -> Result<Installed, String> {
    let folder = staging.folder();
    let (start, rest) = opened(path).map_err(|cause| cause.to_string())?;
    let mut contents = Cursor::new(&start).chain(rest);
    if bundle::recognizes(&start) {
        bundle::unpack(contents, &folder).map_err(|cause| cause.to_string())?;
        return bundle::open(&folder);
    }
    if !start.starts_with(b"GGUF") {
        return Err(mistaken_for_a_model(&start).to_owned());
    }
    File::create(folder.join(WEIGHTS))
        .and_then(|mut file| io::copy(&mut contents, &mut file))
        .map_err(|cause| cause.to_string())?;
    let model = staging.describe(&name_of(path), Quantization::AsImported);
    let model = model.map_err(ModelError::into_cause)?;
    Ok(with_origin(model::stated_licence(&model.path), path, model))
}

/// The first bytes of a file, and the rest, inflated if need be.
fn opened(path: &Path) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut rest: Box<dyn Read> = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        _ => Box::new(file),
    };
    let mut start = Vec::new();
    rest.by_ref().take(512).read_to_end(&mut start)?;
    Ok((start, rest))
}

fn mistaken_for_a_model(start: &[u8]) -> &'static str {
    match start {
        _ if start.starts_with(POINTER) => ONLY_A_POINTER,
        [_, _, _, _, _, _, _, _, b'{', ..] => "a safetensors file needs its whole folder",
        _ => "it is no bundle and no GGUF file",
    }
}

fn from_folder(
    staging: &Staging<'_>,
    named: &Path,
    catalogue: &Catalogue,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Installed, String> {
    let folder = &snapshot(named).unwrap_or_else(|| named.to_owned());
    if folder.join(MANIFEST).exists() {
        bundle::copy(folder, &staging.folder()).map_err(|cause| cause.to_string())?;
        return bundle::open(&staging.folder());
    }
    let checkpoint = Checkpoint::in_folder(folder);
    let is_gguf = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("gguf"))
    };
    let model = match (&checkpoint.shards()[..], &entries(folder, is_gguf)[..]) {
        ([], [only]) => from_file(staging, only)?,
        ([], []) => return Err("it has no safetensors or GGUF file".to_owned()),
        ([], _) => return Err("it has several GGUF files, so name one".to_owned()),
        ([first, ..], _) => {
            if opened(first).is_ok_and(|(start, _)| start.starts_with(POINTER)) {
                return Err(ONLY_A_POINTER.to_owned());
            }
            convert(staging, &checkpoint, named, catalogue, progress)
                .map_err(ModelError::into_cause)?
        }
    };
    let is_licence = |path: &PathBuf| {
        path.file_stem()
            .is_some_and(|it| it.eq_ignore_ascii_case(LICENCE))
            && path.is_file()
    };
    if let Some(text) = entries(folder, is_licence)
        .first()
        .and_then(|path| fs::read(path).ok())
    {
        fs::write(staging.folder().join(LICENCE), text).map_err(|cause| cause.to_string())?;
    }
    Ok(model)
}

fn convert(
    staging: &Staging<'_>,
    checkpoint: &Checkpoint,
    named: &Path,
    catalogue: &Catalogue,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Installed, ModelError> {
    // A fine-tuned model has its parent's configuration, so only the weights tell.
    let weights = sha256(&checkpoint.weights).unwrap_or_default();
    if let Some(entry) = catalogue
        .entries()
        .iter()
        .find(|it| it.sha256.weights == weights)
    {
        checkpoint.write_gguf(
            &staging.folder().join(WEIGHTS),
            entry.quantization,
            progress,
        )?;
        return staging.describe_pinned(entry);
    }
    checkpoint.write_gguf(
        &staging.folder().join(WEIGHTS),
        Quantization::Q8_0,
        progress,
    )?;
    let card =
        fs::read_to_string(checkpoint.config.with_file_name("README.md")).unwrap_or_default();
    let licence = card.lines().find_map(|line| line.strip_prefix("license:"));
    let model = staging.describe(&name_of(named), Quantization::Q8_0)?;
    Ok(with_origin(
        licence.map(|it| it.trim().to_owned()),
        named,
        model,
    ))
}

fn with_origin(licence: Option<String>, source: &Path, mut model: Installed) -> Installed {
    model.repository = file_name(source);
    model.licence = licence.unwrap_or(model.licence);
    model
}

/// Hugging Face's cache keeps a model's files in `snapshots/COMMIT`.
fn snapshot(folder: &Path) -> Option<PathBuf> {
    let snapshots = folder.join("snapshots");
    let main = fs::read_to_string(folder.join("refs/main")).ok();
    main.map(|commit| snapshots.join(commit.trim()))
        .or_else(|| entries(&snapshots, |path| path.is_dir()).pop())
}

pub(crate) fn entries(folder: &Path, keep: impl Fn(&PathBuf) -> bool) -> Vec<PathBuf> {
    let all = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut kept: Vec<_> = all.filter(keep).collect();
    kept.sort();
    kept
}

fn file_name(path: &Path) -> String {
    let path = if path.file_name().is_some() {
        Ok(path.to_owned())
    } else {
        path.canonicalize()
    };
    path.unwrap_or_default()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn name_of(path: &Path) -> String {
    let name = file_name(path).to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".gguf");
    let name = name.rsplit("--").next().unwrap_or(name);
    name.replace(
        |letter: char| !letter.is_ascii_alphanumeric() && !"_.".contains(letter),
        "-",
    )
}
