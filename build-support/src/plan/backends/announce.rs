//! The `cfg`s that tell Rust what device code a library or a module has.

use kernwright_probes::Directive;

use crate::plan::draft::Draft;

/// Declares those that `owner` may have for `backend`.
pub(super) fn declare(draft: &mut Draft, owner: &str, backend: &str) {
    draft.directives.push(Directive::CheckCfg(format!("cfg({owner}_{backend})")));
    if backend == "cuda" || backend == "hip" {
        draft.directives.push(Directive::CheckCfg(format!("cfg({owner}_{backend}_arch, values(any()))")));
    }
}

/// Sets `OWNER_BACKEND`, and `OWNER_BACKEND_arch` to each of `architectures`, such as `sm_90`.
pub(super) fn built<'a>(
    draft: &mut Draft,
    owner: &str,
    backend: &str,
    architectures: impl Iterator<Item = &'a String>,
) {
    draft.directives.push(Directive::Cfg(format!("{owner}_{backend}")));
    for name in architectures {
        let cfg = Directive::Cfg(format!("{owner}_{backend}_arch={name:?}"));
        if !draft.directives.contains(&cfg) {
            draft.directives.push(cfg);
        }
    }
}

/// What [`built`] has said, if `owner` has code for `backend`.
pub(super) fn architectures(draft: &Draft, owner: &str, backend: &str) -> Option<Vec<String>> {
    if !draft.directives.contains(&Directive::Cfg(format!("{owner}_{backend}"))) {
        return None;
    }
    let (start, mut names) = (format!("{owner}_{backend}_arch="), Vec::new());
    for directive in &draft.directives {
        if let Directive::Cfg(cfg) = directive {
            names.extend(cfg.strip_prefix(&start).map(|name| name.trim_matches('"').to_owned()));
        }
    }
    Some(names)
}
