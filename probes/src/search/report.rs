//! The errors of a search that found nothing.

use std::io::ErrorKind;
use std::path::Path;

use super::Search;
use crate::Error;
use crate::sdk::columns;

impl Search<'_> {
    fn error(&self, outcome: &str, details: &str) -> Error {
        let mut wanted = self.description.title.clone();
        if let Some(requirement) = self.wanted.version() {
            wanted += &format!(" {requirement}");
        }
        let needed_by = self.wanted.needed_by.clone().unwrap_or_else(|| self.machine.package().0);
        Error::new(format!("{wanted} is needed by `{needed_by}`, and {outcome}")).detail(self.machine.shown(details))
    }

    pub(super) fn named_root_fails(&self, variable: &str, value: &str) -> Error {
        let mut details = format!("{variable} = {}\n", value.replace('\n', "\\n"));
        let named = self.machine.path(value);
        for loser in &self.losers {
            if loser.sdk.root != named {
                details += &format!("  {}\n", loser.sdk.root.display());
            }
            details += &columns(if loser.sdk.root == named { "  " } else { "    " }, &loser.rows());
        }
        let unlisted = self.machine.listing_error(&named);
        let is_denied = unlisted.as_ref().is_some_and(|cause| cause.kind() == ErrorKind::PermissionDenied);
        if self.losers.is_empty() || is_denied {
            details += &format!("  {}\n", why_no_folder(&named, unlisted));
        }
        let target = self.machine.platform();
        let wanted = if self.losers.iter().any(|loser| loser.is_foreign) {
            format!("an SDK for {}", target.triple)
        } else {
            "the root of an SDK that has what is needed".to_owned()
        };
        let error = self.error("the SDK you named cannot be used", &details);
        self.with_advice(error.help(format!("name {wanted}, or unset the variable to search")))
    }

    pub(super) fn not_installed(&self) -> Error {
        let description = self.description;
        let mut details =
            format!("not set: {}\n", [&[description.root_variable()], &description.variables[..]].concat().join(", "));
        let mut empty = self.missing.clone();
        for loser in &self.losers {
            if loser.has_any_part() {
                details +=
                    &format!("{} ({})\n{}", loser.sdk.root.display(), loser.sdk.origin, columns("  ", &loser.rows()));
            } else {
                empty.push(loser.sdk.root.display().to_string());
            }
        }
        if !empty.is_empty() {
            details += &format!("nothing of it in: {}\n", empty.join(", "));
        }
        let error = self.error(&format!("no install serves {}", self.machine.platform().triple), &details);
        let naming = format!("name its root in {}", description.root_variable());
        let help = description
            .remedy
            .as_ref()
            .map_or(format!("install it, or {naming}"), |how| format!("{how},\nor {naming}"));
        let error = self.with_advice(error.help(help));
        if self.losers.iter().any(|loser| loser.is_misnamed) { error } else { error.not_installed() }
    }

    fn with_advice(&self, mut error: Error) -> Error {
        let advice = self.losers.iter().flat_map(|loser| loser.advice.iter().cloned());
        for help in advice.chain((self.description.layout.hint)(self.machine)) {
            let help = self.machine.shown(&help);
            if !error.helps().contains(&help) {
                error = error.help(help);
            }
        }
        error
    }
}

fn why_no_folder(path: &Path, unlisted: Option<std::io::Error>) -> String {
    match unlisted {
        Some(cause) if cause.kind() == ErrorKind::NotFound => format!("there is no folder {}", path.display()),
        Some(cause) => format!("{} cannot be read as a folder: {cause}", path.display()),
        None => "the folder holds no install".to_owned(),
    }
}
