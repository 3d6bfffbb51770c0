//! Words what is wrong with a profile, and what to do about it. The caller names the profile.

use hotdiff_schema::{Compiler, Flaw, ReadWarning, SymbolProblem};

/// Returns a flaw as a clause, with the next step after a semicolon.
pub(super) fn flaw(flaw: &Flaw) -> String {
    match flaw {
        Flaw::Read(warning) => read_warning(warning),
        Flaw::LostSamples { share } => format!(
            "the recorder lost {:.0}% of its samples, so its totals are too low; sample at a lower \
             rate, or give perf more --mmap-pages",
            share * 100.0
        ),
        Flaw::Symbols {
            module,
            problem,
            compiler,
        } => format!("{module}: {}", symbol_problem(problem, *compiler)),
        Flaw::UnnamedCode {
            share,
            is_explained,
        } => {
            let advice = "; pass unstripped binaries or their debug files with --symbols";
            let advice = if *is_explained { "" } else { advice };
            format!(
                "{:.0}% of the samples are in code without a name{advice}",
                share * 100.0
            )
        }
        Flaw::BrokenStacks { share } => format!(
            "{:.0}% of the samples have lost their callers; record with --call-graph dwarf, or \
             with -g and frame pointers in every library",
            share * 100.0
        ),
    }
}

fn read_warning(warning: &ReadWarning) -> String {
    match warning {
        ReadWarning::Truncated => "the recording is truncated, so its totals are too low; what \
             could be read is used"
            .to_owned(),
        ReadWarning::UnreadStack { line } => {
            format!("line {line} has a stack and no count, so the totals are too low")
        }
        ReadWarning::CommandFailed { status } => format!(
            "the recorded command exited with status {status}, so it may not have done its work"
        ),
        ReadWarning::SkippedLines { count, first } => {
            format!("skipped {count} line(s) that could not be read, the first being line {first}")
        }
        ReadWarning::NotUnwound => "its stacks can only be unwound for x86-64 and AArch64; record \
             with --call-graph fp"
            .to_owned(),
        ReadWarning::IncludesWaiting { share, running } => format!(
            "{:.0}% of its time is waiting; --metric {running} leaves that out, and --metric \
             waiting shows it",
            share * 100.0
        ),
        ReadWarning::EstimatedPaths => "callgrind records calls, not stacks: self costs are \
             exact, and paths are estimated"
            .to_owned(),
    }
}

fn symbol_problem(problem: &SymbolProblem, compiler: Compiler) -> String {
    match problem {
        SymbolProblem::NotFound { needed } => format!(
            "no file with build id {needed} was found; pass a folder that holds it with --symbols"
        ),
        SymbolProblem::OtherBuild { needed, found, at } => format!(
            "it needs build id {needed}, but {} is another build ({found}) and was not used; pass \
             a folder that holds the recorded build with --symbols",
            at.display()
        ),
        SymbolProblem::RebuiltSince => "the profile has no build id for it, and the file has \
             changed since; record with `perf record --buildid-mmap`, or pass a folder with only \
             the recorded build with --symbols"
            .to_owned(),
        SymbolProblem::NoId => "the profile has no build id for it; pass a folder with exactly \
             one file of that name with --symbols"
            .to_owned(),
        SymbolProblem::Unverified { at } => format!(
            "the profile has no build id for it, so {} was taken on trust; link with --build-id \
             and record with `perf record --buildid-mmap`",
            at.display()
        ),
        SymbolProblem::NoDebugInfo => {
            let remedy = match compiler {
                Compiler::Rust => "set debug = true in its profile in Cargo.toml",
                Compiler::Go => "link it without -s and -w",
                Compiler::Other => "build with -g",
            };
            format!(
                "it has no debug information, so lines and inlined functions are missing; \
                 {remedy}, or pass its debug file's folder with --symbols"
            )
        }
        SymbolProblem::Unreadable { at, cause } => {
            format!(
                "{} cannot be read ({cause}); copy or build it again",
                at.display()
            )
        }
        SymbolProblem::NoKernelSymbols => "the symbols of this kernel are not readable here; run \
             `hotdiff symbolize` as root where it was recorded"
            .to_owned(),
        SymbolProblem::NoJitSymbols { map } => format!(
            "neither {map} nor a jitdump file was found; have the runtime write one, and pass its \
             folder with --symbols"
        ),
    }
}
