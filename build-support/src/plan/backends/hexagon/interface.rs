//! What qaic makes of an IDL file: a header, and a stub and a skeleton for each interface in it.
//!
//! Their names come from the modules and interfaces that are left after preprocessing, so qaic is asked for them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::{Compiler, Error, Generated, Result, Sdk, hexagon};

use crate::manifest::offload::interface_name;
use crate::manifest::source::{Options, SourceSpec};
use crate::model::{Action, Driver, Job, SourceKind, Word};
use crate::plan::backends::{offer_headers, vendor};
use crate::plan::context::Context;
use crate::plan::draft::Draft;
use crate::plan::sources;

const STUB: &str = "_stub.c";
const SKEL: &str = "_skel.c";
/// Far above real use. It ends a circle of files that include each other by ever longer paths.
const MOST_FILES: usize = 256;

pub(super) struct Interface {
    /// That of its file, which the DSP library is named after.
    pub name: String,
    /// Its own, and then those of the files that it includes.
    pub headers: Vec<PathBuf>,
    pub stubs: Vec<PathBuf>,
    pub skels: Vec<PathBuf>,
}

struct Qaic<'a> {
    context: &'a Context<'a>,
    sdk: &'a Sdk,
    tool: Arc<Compiler>,
    /// The user's folders of included files.
    folders: Vec<&'a str>,
}

impl Interface {
    pub fn plan(
        context: &Context,
        draft: &mut Draft,
        sdk: &Sdk,
        idl: &SourceSpec,
        outer: &Options,
        library: &str,
    ) -> Result<Self> {
        sources::expand(context.files, idl)?;
        let options = outer.then(&idl.options);
        let qaic = Qaic::new(context, sdk, &options, &idl.options.flags);
        let name = interface_name(&idl.pattern).to_owned();
        let folder = draft.output(&format!("idl/{library}"));
        draft.section(format!("interface {name}"));

        let made = qaic.try_out(&idl.pattern)?;
        let ending_in = |end: &str| -> Vec<PathBuf> {
            made.iter().filter(|(file, _)| file.ends_with(end)).map(|(file, _)| folder.join(file)).collect()
        };
        let (stubs, skels) = (ending_in(STUB), ending_in(SKEL));
        if skels.is_empty() {
            let error = idl.place.error(format!("qaic finds no interface in `{}`", idl.pattern));
            return Err(error.help("name the file that declares one, and set the `defines` that it is under"));
        }
        let mut headers = vec![folder.join(format!("{name}.h"))];
        qaic.add_step(draft, &idl.pattern, [&headers[..], &stubs, &skels].concat());

        let mut unread = qaic.included_by(&idl.pattern, &made)?;
        while let Some((source, header)) = unread.pop() {
            let header = folder.join(header);
            if headers.len() == MOST_FILES {
                return Err(idl.place.error(format!("it includes more than {MOST_FILES} files")));
            }
            if !headers.contains(&header) {
                qaic.add_step(draft, &source, vec![header.clone()]);
                unread.extend(qaic.included_by(&source, &qaic.try_out(&source)?)?);
                headers.push(header);
            }
        }
        Ok(Self { name, headers, stubs, skels })
    }

    pub fn offer_headers(&self, jobs: &mut [Job]) {
        offer_headers(&self.headers, jobs);
    }

    /// What the names of its functions start with.
    pub fn method_prefixes(&self) -> Vec<String> {
        let files = self.skels.iter().filter_map(|skel| skel.file_name()?.to_str());
        files.map(|file| file.replace(SKEL, "_")).collect()
    }
}

impl<'a> Qaic<'a> {
    fn new(context: &'a Context, sdk: &'a Sdk, options: &'a Options, flags: &[String]) -> Self {
        let program = sdk.tool("qaic").expect("the request for an interface's SDK requires qaic");
        let mut tool = vendor::tool(context.machine, program, &["-mdll"], &[]);
        if hexagon::has_only_standard_types(context.machine, sdk) && !flags.iter().any(|flag| flag == "-st") {
            tool.args.push("-st".to_owned());
        }
        let folders: Vec<&str> = options.include.iter().map(|(folder, _)| folder.as_str()).collect();
        tool.args.extend(folders.iter().map(|folder| format!("-I{folder}")));
        tool.args.extend(sdk.include_dirs.iter().map(|folder| format!("-I{}", folder.display())));
        tool.args.extend(options.defines.iter().map(|define| format!("-D{define}")));
        tool.args.extend_from_slice(flags);
        Self { context, sdk, tool: Arc::new(tool), folders }
    }

    fn job(&self, source: &str) -> Job {
        let mut job = Job::new(source.to_owned(), SourceKind::Device, self.tool.clone(), "idl");
        job.driver = Driver::Words { words: vec![Word::Text("-o"), Word::Output, Word::Unit], escaped: "" };
        job.failure = Some(failure(source));
        job
    }

    fn add_step(&self, draft: &mut Draft, source: &str, outputs: Vec<PathBuf>) {
        draft.step(Vec::new(), outputs, Action::Run(self.job(source)));
    }

    /// The name and the text of each file that qaic writes for `source`.
    fn try_out(&self, source: &str) -> Result<Vec<(String, String)>> {
        let Context { machine, files, .. } = self.context;
        if machine.is_fixture() {
            let name = interface_name(source);
            return Ok([".h", STUB, SKEL].map(|end| (format!("{name}{end}"), String::new())).into());
        }
        let generated = machine.try_generate(&|folder| {
            let mut command = self.tool.command();
            command.arg("-o").arg(folder).arg(self.job(source).source).current_dir(files.root);
            command
        })?;
        match generated {
            Generated::Files(made) => Ok(made),
            Generated::Refusal(message) => Err(failure(source).detail(message)),
        }
    }

    /// The user's IDL files whose headers are included by what was `made` of `source`, each with that header's name.
    fn included_by(&self, source: &str, made: &[(String, String)]) -> Result<Vec<(String, String)>> {
        let Context { machine, files, .. } = self.context;
        let text = String::from_utf8_lossy(&files.read(source)?).into_owned();
        let own_folder = Path::new(source).parent().expect("a file is in a folder");
        let mut found: Vec<(String, String)> = Vec::new();
        for header in made.iter().filter(|(file, _)| file.ends_with(".h")).flat_map(|(_, text)| includes(text)) {
            let is_sdks = self.sdk.include_dirs.iter().any(|folder| machine.has_file(&folder.join(header)));
            let is_its_source = |name: &&str| Path::new(name).file_stem() == Path::new(header).file_stem();
            let Some(name) = includes(&text).into_iter().find(is_its_source).filter(|_| !is_sdks) else { continue };
            let mut paths = vec![own_folder.join(name)];
            paths.extend(self.folders.iter().map(|folder| Path::new(folder).join(name)));
            let Some(path) = paths.iter().find(|path| files.is_file(path)) else { continue };
            if Path::new(header).is_absolute() || header.contains("..") {
                let error = Error::new(format!("`{source}` includes `{name}`, whose header would lie outside its own"));
                return Err(error.help("include it by its name, and put its folder in `include`"));
            }
            found.push((path.to_string_lossy().into_owned(), header.to_owned()));
        }
        Ok(found)
    }
}

fn failure(source: &str) -> Error {
    Error::new(format!("qaic cannot compile `{source}`")).help("correct the file, or name its folders in `include`")
}

/// The files that the `#include` lines of `text` name.
fn includes(text: &str) -> Vec<&str> {
    let directives = text.lines().filter_map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix('#'));
    let operands = directives.filter_map(|directive| directive.trim_start().strip_prefix("include"));
    operands.filter_map(|operand| operand.split(['"', '<', '>']).nth(1)).collect()
}
