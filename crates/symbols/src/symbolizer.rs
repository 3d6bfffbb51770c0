//! Resolves every distinct address of a set of profiles once, and rewrites their frames.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use hotdiff_profile::{Address, CallTree, Frame, Module, ModuleId, ModuleKind, Profile, TextId};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use thiserror::Error;

use crate::search::Places;
use crate::{StackUnwinder, Symbol, SymbolSearch, Symbols, elf, jit, kernel, portable};

/// A module with more keeps every thread busy by itself, so only one such is in memory at a time.
const MANY_ADDRESSES: usize = 10_000;

/// Finds symbols for profiles.
pub struct Symbolizer {
    places: Places,
}

/// A profile to symbolize.
pub struct Recording {
    /// The profile, whose frames get their functions.
    pub profile: Profile,
    /// When it was saved. Without a build id, a binary that is newer than this is not used.
    pub saved_at: Option<SystemTime>,
    /// What [`Symbolizer::symbolize`] found wrong with its modules.
    pub problems: Vec<(ModuleId, Problem)>,
}

/// Why a module's symbols are missing or doubtful. Each message ends with what to do.
#[derive(Clone, Debug, Error, PartialEq)]
#[non_exhaustive]
pub enum Problem {
    /// No file has the module's id.
    #[error("no file with build id {needed} was found; pass a folder that holds it with --symbols")]
    NotFound {
        /// The id.
        needed: String,
    },
    /// A file of that name is another build.
    #[error(
        "it needs build id {needed}, but {} is another build ({found}) and was not used; pass a \
         folder that holds the recorded build with --symbols", .at.display()
    )]
    OtherBuild {
        /// The id in the profile.
        needed: String,
        /// The id of the file.
        found: String,
        /// The file.
        at: PathBuf,
    },
    /// The profile has no id, and the file is newer than the profile.
    #[error(
        "the profile has no build id for it, and the file has changed since; record with `perf \
         record --buildid-mmap`, or pass a folder with only the recorded build with --symbols"
    )]
    RebuiltSince,
    /// The profile has no id, and no one file has the module's name.
    #[error(
        "the profile has no build id for it; pass a folder with exactly one file of that name with --symbols"
    )]
    NoId,
    /// The profile has no id, and a file was taken by its name.
    #[error(
        "the profile has no build id for it, so {} was taken on trust; link with --build-id and \
         record with `perf record --buildid-mmap`", .at.display()
    )]
    Unverified {
        /// The file.
        at: PathBuf,
    },
    /// The right file has no DWARF.
    #[error(
        "it has no debug information, so lines and inlined functions are missing; build with -g \
         (Cargo: debug = true), or pass its debug file's folder with --symbols"
    )]
    NoDebugInfo,
    /// The right file is damaged.
    #[error("{} cannot be read ({cause}); copy or build it again", .at.display())]
    Unreadable {
        /// The file.
        at: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The kernel's symbols are not to be had.
    #[error(
        "the symbols of this kernel are not readable here; run `hotdiff symbolize` as root where it was recorded"
    )]
    NoKernelSymbols,
    /// The runtime left no symbols.
    #[error(
        "neither {map} nor a jitdump file was found; have the runtime write one, and pass its folder with --symbols"
    )]
    NoJitSymbols {
        /// The perf map that was looked for.
        map: String,
    },
}

/// A module without an id may be another build in each recording.
type Build = (Module, Option<SystemTime>);

#[derive(Default)]
struct Resolved {
    symbols: FxHashMap<Address, Symbols>,
    problem: Option<Problem>,
}

impl Symbolizer {
    /// Lists the folders of `search`.
    pub fn new(search: SymbolSearch) -> Self {
        Self {
            places: Places::new(search),
        }
    }

    /// An unwinder for a recording that was saved at this time.
    pub fn unwinder(&self, saved_at: Option<SystemTime>) -> StackUnwinder<'_> {
        StackUnwinder::new(&self.places, saved_at)
    }

    /// Replaces each address by its function and the functions inlined there. An address that
    /// cannot be resolved stays as it is.
    pub fn symbolize(&self, recordings: &mut [Recording]) {
        let mut wanted: FxHashMap<Build, BTreeSet<Address>> = FxHashMap::default();
        for recording in recordings.iter() {
            let mut by_module: FxHashMap<ModuleId, Vec<Address>> = FxHashMap::default();
            for (module, address) in recording
                .profile
                .tree
                .frames()
                .filter_map(|(_, frame)| unresolved(frame))
            {
                by_module.entry(module).or_default().push(address);
            }
            for (module, addresses) in by_module {
                wanted
                    .entry(recording.build(module))
                    .or_default()
                    .extend(addresses);
            }
        }
        let resolve = |(build, addresses): (Build, BTreeSet<Address>)| {
            let resolved = self.resolve(&build, &addresses.into_iter().collect::<Vec<_>>());
            (build, resolved)
        };
        let (large, small): (Vec<_>, Vec<_>) = wanted
            .into_iter()
            .partition(|it| it.1.len() > MANY_ADDRESSES);
        let (mut resolved, others): (FxHashMap<_, _>, Vec<_>) = rayon::join(
            || large.into_iter().map(resolve).collect(),
            || small.into_par_iter().with_max_len(1).map(resolve).collect(),
        );
        resolved.extend(others);
        recordings
            .par_iter_mut()
            .for_each(|recording| recording.apply(&resolved));
    }

    fn resolve(&self, (module, saved_at): &Build, addresses: &[Address]) -> Resolved {
        let places = &self.places;
        let mut doubt = None;
        let symbols = match &module.kind {
            ModuleKind::Kernel { anchor } => {
                kernel::look_up(module, anchor.as_ref(), addresses, places)
            }
            ModuleKind::Jit { dump, .. } => {
                jit::look_up(module, dump.as_deref(), addresses, places)
            }
            ModuleKind::Binary => match elf::find(module, *saved_at, places) {
                Ok(binary) if binary.debug.has_dwarf => {
                    doubt = (!binary.is_verified).then(|| Problem::Unverified {
                        at: binary.main.path.clone(),
                    });
                    elf::look_up(&binary, module, addresses)
                }
                Ok(binary) => portable::look_up(module, addresses, places)
                    .map(Ok)
                    .unwrap_or_else(|| {
                        doubt = Some(Problem::NoDebugInfo);
                        elf::look_up(&binary, module, addresses)
                    }),
                Err(problem) => portable::look_up(module, addresses, places).ok_or(problem),
            },
        };
        match symbols {
            Ok(symbols) => Resolved {
                symbols: addresses.iter().copied().zip(symbols).collect(),
                problem: doubt,
            },
            Err(problem) => Resolved {
                problem: Some(problem),
                ..Resolved::default()
            },
        }
    }
}

impl Recording {
    fn build(&self, module: ModuleId) -> Build {
        let module = self.profile.tree.module(module);
        let has_id = module.build_id.is_some() || module.debug_id.is_some();
        (module.clone(), self.saved_at.filter(|_| !has_id))
    }

    fn apply(&mut self, resolved: &FxHashMap<Build, Resolved>) {
        let modules: Vec<_> = self
            .profile
            .tree
            .modules()
            .map(|(id, _)| (id, resolved.get(&self.build(id))))
            .collect();
        if modules.iter().all(|(_, resolved)| resolved.is_none()) {
            return;
        }
        self.problems = modules
            .iter()
            .filter_map(|&(id, resolved)| Some((id, resolved?.problem.clone()?)))
            .collect();
        // A text that is shared is known by its address, which saves hashing it again.
        let mut known = FxHashMap::default();
        let mut add_text = |tree: &mut CallTree, text: &str| {
            *known
                .entry((text.as_ptr(), text.len()))
                .or_insert_with(|| tree.add_text(text))
        };
        self.profile.replace_frames(|tree, frame| {
            let symbols = unresolved(&frame)
                .and_then(|(module, address)| modules[module.index()].1?.symbols.get(&address));
            match symbols.filter(|symbols| !symbols.is_empty()) {
                Some(symbols) => symbols
                    .iter()
                    .enumerate()
                    .map(|(depth, symbol)| named(frame, symbol, depth > 0, tree, &mut add_text))
                    .collect(),
                None => vec![frame],
            }
        });
    }
}

fn unresolved(frame: &Frame) -> Option<(ModuleId, Address)> {
    frame
        .module
        .zip(frame.address)
        .filter(|_| frame.function.is_none())
}

fn named(
    raw: Frame,
    symbol: &Symbol,
    inlined: bool,
    tree: &mut CallTree,
    add_text: &mut impl FnMut(&mut CallTree, &str) -> TextId,
) -> Frame {
    let is_generated = raw
        .module
        .is_some_and(|module| matches!(tree.module(module).kind, ModuleKind::Jit { .. }));
    let labelled = match symbol.function.as_deref() {
        // Runtimes put the file and line into the name.
        Some(label) if is_generated => tree.parse_label(label),
        name => Frame {
            function: name.map(|name| add_text(tree, name)),
            ..Frame::default()
        },
    };
    let file = symbol
        .file
        .as_deref()
        .map(|file| add_text(tree, file))
        .or(labelled.file);
    Frame {
        file,
        line: symbol.line.or(labelled.line),
        inlined,
        module: raw.module,
        ..labelled
    }
}
