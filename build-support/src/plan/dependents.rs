//! What a crate with a `links` key tells its dependents: `DEP_*_INCLUDE` and `DEP_*_ROOT`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kernwright_probes::{Directive, Error, Result};

use super::context::Context;
use super::draft::Draft;
use super::sources;
use crate::manifest::library::LibrarySpec;
use crate::manifest::source::Options;
use crate::model::Action;

/// Under `OUT_DIR`, where the dependents of other `-sys` crates look too.
const INCLUDE: &str = "include";

pub(super) fn plan(context: &Context, draft: &mut Draft) -> Result<()> {
    let (manifest, machine) = (context.manifest, context.machine);
    let mut folders: Vec<PathBuf> = Vec::new();
    let mut root: Option<PathBuf> = None;
    // By the name that dependents include each by.
    let mut public: HashMap<PathBuf, PathBuf> = HashMap::new();
    let mut has_library = false;
    for library in &manifest.libraries {
        #[cfg(feature = "sdks")]
        if let Some(name) = &library.replaced_by {
            let sdk = context.sdks.found.iter().find(|sdk| sdk.name.eq_ignore_ascii_case(name)).expect("it was found");
            folders.extend_from_slice(&sdk.include_dirs);
            root = Some(sdk.root.clone());
            has_library = true;
        }
        if !library.gate.is_open(machine) || machine.is_docs_rs() {
            continue;
        }
        has_library = true;
        let options = context.files.anchored(&manifest.options.then(&library.options));
        if library.public_headers.is_empty() {
            for (folder, _) in &options.include {
                folders.push(PathBuf::from(folder));
            }
        } else {
            add_public(context, library, &options, &mut public)?;
        }
    }
    if !public.is_empty() {
        draft.section("headers for dependents".to_owned());
        let mut names: Vec<PathBuf> = public.keys().cloned().collect();
        names.sort_unstable();
        for name in names {
            draft.step(vec![public[&name].clone()], vec![draft.output(INCLUDE).join(name)], Action::Copy);
        }
        folders = vec![draft.output(INCLUDE)];
    }
    if !has_library || machine.env("CARGO_MANIFEST_LINKS").is_none() {
        return Ok(());
    }
    let mut distinct: Vec<&PathBuf> = Vec::new();
    for folder in &folders {
        if !distinct.contains(&folder) {
            distinct.push(folder);
        }
    }
    let above = distinct.iter().find(|folder| folder.ends_with(INCLUDE)).and_then(|folder| folder.parent());
    let root = root.or(above.map(Path::to_owned)).unwrap_or_else(|| machine.out_dir());
    draft.directives.push(Directive::Metadata("root".to_owned(), root.display().to_string()));
    if !distinct.is_empty() {
        let list = std::env::join_paths(distinct).map_err(|why| {
            Error::new(format!("the include folders cannot be listed for dependents: {why}")).help("rename the folder")
        })?;
        draft.directives.push(Directive::Metadata(INCLUDE.to_owned(), list.to_string_lossy().into_owned()));
    }
    Ok(())
}

fn add_public(
    context: &Context,
    library: &LibrarySpec,
    options: &Options,
    public: &mut HashMap<PathBuf, PathBuf>,
) -> Result<()> {
    for spec in library.public_headers.iter().filter(|spec| spec.gate.is_open(context.machine)) {
        let template = library.configuration.templates.iter().position(|template| template.name == spec.pattern);
        let files: Vec<PathBuf> = match template {
            Some(position) => vec![library.options.generated[position].clone()],
            None => sources::expand(context.files, spec)?.iter().map(|file| context.files.root.join(file)).collect(),
        };
        for file in files {
            let below = options.include.iter().find_map(|(folder, _)| file.strip_prefix(folder).ok());
            let name = below.unwrap_or_else(|| file.file_name().expect("a file has a name").as_ref()).to_owned();
            if let Some(other) = public.insert(name.clone(), file.clone()).filter(|other| *other != file) {
                let problem = format!("{} and {} would both be `{}`", other.display(), file.display(), name.display());
                return Err(spec.place.error(problem).help("add the folder above them to `include`"));
            }
        }
    }
    Ok(())
}
