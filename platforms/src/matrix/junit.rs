//! The results as JUnit XML: a suite for each row, with a case for the row and one for each variant of each kernel.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::report::{Outcome, Status};
use crate::Verdict;

struct Case {
    name: String,
    verdict: Verdict,
    message: String,
    text: String,
}

/// XML cannot hold control characters, even escaped.
fn printable(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.replace(
        |letter: char| (letter.is_control() && letter != '\n') || matches!(letter, '\u{fffe}' | '\u{ffff}'),
        " ",
    )
}

fn cases(outcome: &Outcome) -> Vec<Case> {
    let verdict = match outcome.status {
        Status::Failed => Verdict::Failed,
        Status::Skipped => Verdict::Skipped,
        _ => Verdict::Passed,
    };
    let message = outcome.reason.clone().unwrap_or_else(|| outcome.status.name());
    let text = format!("{}\n{}", outcome.command, outcome.excerpt);
    let checks = outcome.checks.iter().map(|check| Case {
        name: format!("{} {}", check.kernel, check.variant),
        verdict: check.verdict,
        message: check.details.clone(),
        text: String::new(),
    });
    std::iter::once(Case { name: outcome.target.clone(), verdict, message, text }).chain(checks).collect()
}

fn write_suite(xml: &mut Writer<Vec<u8>>, outcome: &Outcome) -> io::Result<()> {
    let cases = cases(outcome);
    let count = |verdict| cases.iter().filter(|case| case.verdict == verdict).count().to_string();
    let suite = xml.create_element("testsuite").with_attributes([
        ("name", outcome.platform.as_str()),
        ("tests", &cases.len().to_string()),
        ("failures", &count(Verdict::Failed)),
        ("skipped", &count(Verdict::Skipped)),
        ("time", &format!("{:.3}", outcome.seconds)),
    ]);
    suite
        .write_inner_content(|xml| cases.iter().try_for_each(|case| write_case(xml, &outcome.platform, case)))
        .map(drop)
}

fn write_case(xml: &mut Writer<Vec<u8>>, row: &str, case: &Case) -> io::Result<()> {
    let (name, message, text) = (printable(&case.name), printable(&case.message), printable(&case.text));
    let element = xml.create_element("testcase").with_attributes([("classname", row), ("name", &name)]);
    let written = element.write_inner_content(|xml| {
        let (inner, text) = match case.verdict {
            Verdict::Passed => (xml.create_element("system-out"), &message),
            Verdict::Skipped => (xml.create_element("skipped").with_attribute(("message", &*message)), &text),
            Verdict::Failed => (xml.create_element("failure").with_attribute(("message", &*message)), &text),
        };
        inner.write_text_content(BytesText::new(text)).map(drop)
    });
    written.map(drop)
}

pub(super) fn write(path: &Path, outcomes: &[Outcome]) -> Result<()> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let suites = xml.create_element("testsuites");
    suites.write_inner_content(|xml| outcomes.iter().try_for_each(|outcome| write_suite(xml, outcome)))?;
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, xml.into_inner()));
    written.with_context(|| format!("cannot write {}", path.display()))
}
