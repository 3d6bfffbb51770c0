//! Records both sides, and keeps the profiles and the binaries with the session.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use hotdiff_engine::Reading;
use hotdiff_profile::{Format, Frame, Metric, Profile, ReadError, Thread, Weight};
use hotdiff_schema::{Pair, Side, Timed, Timing, Unit};

use crate::lab::{Lab, SLOTS};
use crate::process::tail;
use crate::{Ending, Error, Recorder, Target, bench, workload};

const RECORDINGS: usize = 3;
/// Of a workload that fails under the recorder, whose own lines come last.
const LINES_SHOWN: usize = 6;
/// The rate is chosen to give about this many samples a recording, within these bounds.
const WANTED_SAMPLES: f64 = 1500.0;
const RATES: (f64, f64) = (49.0, 2999.0);

impl Lab<'_> {
    /// `None` if there is no recorder, or nothing for it to sample.
    pub fn record_sides(
        &mut self,
        recorder: &Recorder,
        timing: &Timing,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Pair<Vec<PathBuf>>>, Error> {
        if self.warm_ups.after.was_stopped {
            warnings.push("the after side was stopped before it ended, so it is slower than shown, and was not recorded; a larger --timeout lets it end".to_owned());
            return Ok(None);
        }
        let rate =
            (WANTED_SAMPLES * 1e9 / timing.cpu.means().before).clamp(RATES.0, RATES.1) as u32 | 1;
        let (target, raw) = (
            Target::Command(self.plan.recipe.command.clone()),
            self.session.work().join("recording"),
        );
        let mut reading = Reading::default();
        reading.is_fresh = true;
        let mut saved = Pair::<Vec<_>>::default();
        for (number, side) in
            (1..=RECORDINGS).flat_map(|number| Side::BOTH.map(|side| (number, side)))
        {
            let Some(command) = recorder.command(&target, &raw, rate) else {
                return Ok(None);
            };
            self.step(&format!(
                "recording the {} side, {number} of {RECORDINGS}",
                side.name()
            ));
            self.bench.activate(SLOTS[side])?;
            _ = std::fs::remove_file(&raw);
            if let Some(said) = self.record_once(command, recorder, &raw, side, timing)? {
                warnings.push(format!(
                    "the workload of the {} side fails under the recorder, so only timings are compared; it ended with: {said}",
                    side.name()
                ));
                return Ok(None);
            }
            let (mut profile, found) = match hotdiff_engine::symbolize(&raw, &reading) {
                Err(hotdiff_engine::Error::Profile {
                    cause: ReadError::NoSamples(_),
                    ..
                }) => {
                    warnings.push("a recording has no samples, so only timings are compared; use a longer workload".to_owned());
                    return Ok(None);
                }
                read => read?,
            };
            if number == 1 {
                // Only now can it be said which binary lacks symbols. The saved profile shows the rest.
                let of_binaries = found.iter().filter(|it| !it.contains("% of the samples"));
                warnings
                    .extend(of_binaries.map(|it| it.replace(&*raw.to_string_lossy(), side.name())));
                self.keep_binaries(&profile, side)?;
            }
            profile.capture.command = Some(self.plan.recipe.command.clone());
            profile.capture.revision = Some(self.sides[side].clone());
            saved[side].push(self.save(&profile, side, number)?);
        }
        Ok(Some(saved))
    }

    /// Returns the last lines of the output if the workload failed. Some recorders hide that, and
    /// some report a failure of their own after they have saved.
    fn record_once(
        &self,
        command: Command,
        recorder: &Recorder,
        raw: &Path,
        side: Side,
        timing: &Timing,
    ) -> Result<Option<String>, Error> {
        let started = Instant::now();
        let (output, has_failed) = match workload::record(&self.bench, command, self.plan.timeout) {
            Ok(run) => (tail(&run.output), false),
            Err(Error::Failed {
                how: Ending::Exited(_),
                output,
                ..
            }) if raw.exists() => (output, recorder.passes_status_on()),
            Err(Error::Failed { how, output, .. }) => {
                let (what, advice) = (
                    "the recorder".to_owned(),
                    "check --recorder, or pass `none`",
                );
                return Err(Error::Failed {
                    what,
                    how,
                    advice,
                    output,
                });
            }
            Err(other) => return Err(other),
        };

        // No run takes less time than it spends on a processor, however busy the machine was.
        let fastest = |clock: &Timed| clock.runs[side].iter().copied().fold(f64::MAX, f64::min);
        let least = fastest(&timing.wall).min(fastest(&timing.cpu));
        let is_too_short = (started.elapsed().as_nanos() as f64) < least / 2.0;
        if !has_failed && !is_too_short && self.expected[side].is_reached_by(&output) {
            return Ok(None);
        }

        let lines: Vec<_> = output
            .lines()
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .collect();
        Ok(Some(
            lines[lines.len().saturating_sub(LINES_SHOWN)..].join(" | "),
        ))
    }

    fn keep_binaries(&self, profile: &Profile, side: Side) -> Result<(), Error> {
        let (tree, kept) = (
            self.bench.tree(),
            self.session.path.join("binaries").join(side.name()),
        );
        let paths = profile
            .tree
            .modules()
            .map(|(_, module)| Path::new(&module.path))
            .filter(|path| path.is_file());
        paths
            .filter_map(|path| Some((path, path.strip_prefix(&tree).ok()?)))
            .try_for_each(|(path, inside)| bench::copy(path, &kept.join(inside)))
    }

    /// A report is made from profiles, so without a recorder each side gets one of a single frame.
    pub fn save_as_profiles(&self, timing: &Timing) -> Result<Pair<Vec<PathBuf>>, Error> {
        let save = |side| {
            let mut profile = Profile::new(Format::PPROF);
            let (name, clock) = timing.telling();
            let (metric, thread) = (
                profile.add_metric(Metric::sampled(name, Unit::Nanoseconds)),
                profile.add_thread(Thread::default()),
            );
            let function = Some(profile.tree.add_text("(the command)"));
            let frame = profile.tree.add_frame(Frame {
                function,
                ..Frame::default()
            });
            let stack = profile.tree.push(None, frame);
            profile.add_sample(
                metric,
                thread,
                stack,
                Weight::one(clock.means()[side].max(1.0)),
            );
            self.save(&profile, side, 0).map(|path| vec![path])
        };
        Ok(Pair {
            before: save(Side::Before)?,
            after: save(Side::After)?,
        })
    }

    fn save(&self, profile: &Profile, side: Side, number: usize) -> Result<PathBuf, Error> {
        let path = self
            .session
            .path
            .join(format!("{}-{number}.pb.gz", side.name()));
        std::fs::File::create(&path)
            .and_then(|mut file| hotdiff_profile::write_pprof(profile, &mut file))
            .map_err(Error::io(&path))?;
        Ok(path)
    }
}
