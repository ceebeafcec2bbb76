//! `unity = true`: several sources in one translation unit, so that the headers that they share are parsed once.

use std::sync::Arc;

use kernwright_probes::Error;

use crate::model::{Job, SourceKind};

/// More gains little, and leaves cores idle and each edit slow.
const SOURCES_PER_UNIT: usize = 16;

/// Joins the C and the C++ jobs of one entry of a list, in their order.
pub(super) fn join(mut jobs: Vec<Job>) -> Vec<Job> {
    let mut joined: Vec<Job> = Vec::new();
    for kind in [SourceKind::C, SourceKind::Cxx] {
        let (of_kind, others): (Vec<Job>, Vec<Job>) = jobs.into_iter().partition(|job| job.kind == kind);
        joined.extend(of_kind.chunks(SOURCES_PER_UNIT).map(unit));
        jobs = others;
    }
    joined.extend(jobs);
    joined
}

/// The last job, with the sources of the others included ahead of its own.
fn unit(jobs: &[Job]) -> Job {
    let (last, earlier) = jobs.split_last().expect("a chunk is not empty");
    let mut unit = last.clone();
    let Some(first) = earlier.first() else { return unit };
    let tool = Arc::make_mut(&mut unit.tool);
    let option = if tool.is_like_msvc() { "-FI" } else { "-include" };
    if tool.is_like_msvc() {
        tool.args.push("-I.".to_owned());
    }
    for job in earlier {
        tool.args.extend([option.to_owned(), job.source.clone()]);
    }
    let problem = format!("`{}` to `{}` do not compile as one unit for {}", first.source, last.source, last.row);
    let help = "if two of them define the same name, list one by itself with `unity = false`";
    unit.failure = Some(Error::new(problem).help(help));
    unit
}
