//! Reads the files of both sides of a review, and sorts what they hold by its use.

use std::path::PathBuf;

use hotdiff_results::{Results, Traces};
use hotdiff_schema::{Direction, InputRecord, Pair, ResultsWarning, Side};

use crate::gather::{File, gather};
use crate::{Error, ReviewSettings};

/// What the files that were given with `--before` and `--after` hold.
pub(super) struct Sides {
    /// The series that the verdict rests on.
    pub results: Pair<Results>,
    pub traces: Pair<Traces>,
    /// The files that are profiles. They have not been loaded yet.
    pub profile_paths: Pair<Vec<PathBuf>>,
    /// A record of each results or trace file.
    pub inputs: Vec<InputRecord>,
}

impl Sides {
    /// Reads the results and traces of both sides, and applies the directions that the user states.
    pub fn read(
        settings: &ReviewSettings,
        warnings: &mut Vec<ResultsWarning>,
    ) -> Result<Self, Error> {
        let paths = &settings.comparison.runs;
        let steps = &settings.comparison.reading.steps;
        let mut files = Pair {
            before: gather(&paths.before, steps, warnings)?,
            after: gather(&paths.after, steps, warnings)?,
        };
        if let Some(file) = file_on_both_sides(&files) {
            warnings.push(ResultsWarning::SameFile(file.path.clone()));
        }

        let traces = Pair::from_fn(|side| take_traces(&mut files[side]));
        let mut results = results_to_judge(&files, &traces);
        for (name, better) in &settings.directions {
            set_direction(&mut results, name, *better)?;
        }

        Ok(Self {
            results,
            traces,
            profile_paths: files.map(|files| profile_paths(files)),
            inputs: records(&files),
        })
    }
}

/// Finds a results or trace file of the after side whose bytes the before side has too, which is
/// most likely a slip in the command line.
fn file_on_both_sides(files: &Pair<Vec<File>>) -> Option<&File> {
    let mut read = files.after.iter().filter(|file| !file.is_profile());
    read.find(|file| files.before.iter().any(|other| other.sha256 == file.sha256))
}

/// Moves the spans out of a side's files, and joins them, because a trace can be spread over files.
fn take_traces(files: &mut [File]) -> Traces {
    let contents = files.iter_mut().filter_map(|file| file.contents.as_mut());
    Traces::new(contents.map(|contents| std::mem::take(&mut contents.spans)))
}

/// Chooses the series that are judged. Traces stand in for results where a side has none. Beside
/// results, only the traces' failures count.
fn results_to_judge(files: &Pair<Vec<File>>, traces: &Pair<Traces>) -> Pair<Results> {
    let [of_tools, of_traces] = [false, true].map(|is_traces| {
        files.map(|files| {
            let contents = files.iter().filter_map(|file| file.contents.as_ref());
            Results::of(contents.filter(|contents| contents.is_traces() == is_traces))
        })
    });

    // A review may have no before side at all, and hold the after side to objectives only.
    let has_traces = traces.map(|traces| !traces.is_empty());
    let traces_stand_in = of_tools.iter().any(Results::is_empty)
        && has_traces.after
        && (of_tools.after.is_empty() || has_traces.before);

    if traces_stand_in {
        Pair::from_fn(|side| of_traces[side].clone().with_series(traces[side].series()))
    } else if has_traces.before && has_traces.after {
        Pair::from_fn(|side| {
            of_tools[side]
                .clone()
                .beside(&of_traces[side], traces[side].failures())
        })
    } else {
        of_tools
    }
}

/// Sets which way is better for every series that has `name` in its title, in any letter case.
/// It is an error if there is none, because the user has most likely mistyped the name.
fn set_direction(results: &mut Pair<Results>, name: &str, better: Direction) -> Result<(), Error> {
    let wanted = name.to_lowercase();
    let mut is_found = false;
    for series in results
        .before
        .series
        .iter_mut()
        .chain(&mut results.after.series)
    {
        if series.title().to_lowercase().contains(&wanted) {
            series.direct(better);
            is_found = true;
        }
    }

    if is_found {
        Ok(())
    } else {
        Err(Error::NoSuchSeries(name.to_owned()))
    }
}

fn profile_paths(files: &[File]) -> Vec<PathBuf> {
    let profiles = files.iter().filter(|file| file.is_profile());
    profiles.map(|file| file.path.clone()).collect()
}

/// Records each results or trace file for the provenance. Profiles are recorded when they are
/// loaded.
fn records(files: &Pair<Vec<File>>) -> Vec<InputRecord> {
    let mut records = Vec::new();
    for side in Side::BOTH {
        for file in files[side].iter().filter(|file| !file.is_profile()) {
            let path = file.path.display().to_string();
            records.push(InputRecord::new(side.name(), path, file.sha256.clone()));
        }
    }
    records
}
