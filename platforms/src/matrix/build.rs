//! One Cargo build, which all rows with the same settings share.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Session, host_artifacts, objects};
use crate::log::Log;
use crate::platform::Reach;
use crate::project::Package;
use crate::resolve::Resolved;
use crate::{files, text};

/// The file in which `kernwright-probes` lists the folders of the shared libraries that it linked.
const SDK_FOLDERS: &str = "kernwright-library-folders";

/// What a build needs to know. Rows whose values are equal share it.
#[derive(PartialEq, Hash)]
pub(super) struct Build {
    target: String,
    env: BTreeMap<String, String>,
    links: bool,
    no_std: bool,
}

/// The outputs of a build.
#[derive(Default)]
pub(super) struct Built {
    pub programs: Vec<Program>,
    /// Where the programs' shared libraries may be.
    pub libraries: Vec<PathBuf>,
    /// What build scripts left in `$OUT_DIR/stage`, to be loaded by name at run time.
    pub staged: Vec<PathBuf>,
}

/// A test or benchmark binary.
pub(super) struct Program {
    pub path: PathBuf,
    pub folder: PathBuf,
    pub env: Vec<(String, OsString)>,
}

/// The fields that matter in Cargo's messages, of whichever kind.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    package_id: String,
    executable: Option<PathBuf>,
    profile: Profile,
    out_dir: Option<PathBuf>,
    linked_paths: Vec<String>,
    env: Vec<(String, String)>,
}

#[derive(Default, Deserialize)]
struct Profile {
    test: bool,
}

impl Build {
    pub fn of(resolved: &Resolved) -> Self {
        let platform = &resolved.platform;
        let (target, env) = (platform.target.clone(), resolved.build_env.clone());
        Self { target, env, links: platform.reach != Reach::Compile, no_std: platform.no_std }
    }

    pub fn folder(&self, session: &Session) -> PathBuf {
        session.folder.join(format!("{}-{}", self.target, text::digest(self)))
    }

    /// The first build of a session leaves its host artifacts for the rest.
    pub fn run(&self, session: &Session, log: &Log, is_first: bool) -> Result<Built> {
        let folder = self.folder(session);
        let profile = session.options.profile_folder();
        let (shared, own) = (session.folder.join("host").join(profile), folder.join(profile));
        host_artifacts::refresh(&shared, &own)?;
        let mut cargo = self.command(session, &folder);
        log.attach(&mut cargo)?.stdout(Stdio::piped());
        session.jobs.configure(&mut cargo);
        let output = cargo.output().context("cannot start Cargo")?;
        if is_first {
            host_artifacts::refresh(&own, &shared)?;
        }
        ensure!(output.status.success(), "the build failed");
        let lines = output.stdout.split(|&byte| byte == b'\n');
        let messages: Vec<Message> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        self.collect(&messages, session, &folder.join(&self.target))
    }

    fn command(&self, session: &Session, folder: &Path) -> Command {
        let options = &session.options;
        let packages: Vec<&Package> =
            session.project.packages.iter().filter(|package| !self.no_std || package.may_be_no_std()).collect();
        let mut cargo = session.toolchain.cargo();
        if self.links {
            cargo.args([if options.bench { "bench" } else { "test" }, "--no-run"]).args(options.cargo_targets());
        } else if packages.iter().all(|package| package.builds_unlinked()) {
            cargo.args(["build", "--lib"]);
        } else {
            // This still runs the build script, and so compiles every kernel.
            cargo.arg("check");
        }
        cargo.args(["--target", &self.target, "--profile", options.profile(), "--color=never"]);
        cargo.arg("--message-format=json-render-diagnostics").args(options.cargo_flags());
        // By custom, `std` is a default feature of a crate that can do without it.
        if self.no_std && !options.no_default_features {
            cargo.arg("--no-default-features");
        }
        for package in packages {
            cargo.args(["--package", &package.id]);
        }
        cargo.envs(&self.env).env("CARGO_TARGET_DIR", folder).env("CARGO_BUILD_BUILD_DIR", folder);
        cargo
    }

    /// Picks out the target's outputs, which lie under `outputs`, and checks the machine type of each.
    fn collect(&self, messages: &[Message], session: &Session, outputs: &Path) -> Result<Built> {
        let mut built = Built::default();
        let is_for_target = |path: &Option<PathBuf>| path.as_ref().is_some_and(|path| path.starts_with(outputs));
        let scripts: Vec<&Message> = messages.iter().filter(|message| is_for_target(&message.out_dir)).collect();
        for search in scripts.iter().flat_map(|script| &script.linked_paths) {
            let kinds = ["native=", "dependency=", "crate=", "framework=", "all="];
            let folder = PathBuf::from(kinds.iter().find_map(|kind| search.strip_prefix(kind)).unwrap_or(search));
            // Like Cargo, take only the build's own folders.
            if folder.starts_with(outputs) && folder.is_dir() && !built.libraries.contains(&folder) {
                for entry in folder.read_dir()? {
                    // A link leads to an SDK's archive, which was checked when it was found.
                    let file = entry?.path();
                    if file.extension().is_some_and(|end| end == "a" || end == "lib") && !file.is_symlink() {
                        objects::check_machine(&file, &self.target)?;
                    }
                }
                built.libraries.push(folder);
            }
        }
        for folder in scripts.iter().filter_map(|script| Some(script.out_dir.as_ref()?.join("stage"))) {
            built.staged.extend(if folder.is_dir() { files::under(&folder)? } else { Vec::new() });
        }
        // An SDK's libraries are pinned only in a native build. Elsewhere the loader needs their folders.
        if self.target != session.toolchain.host || self.env.contains_key("KERNWRIGHT_LINK") {
            let lists = built.libraries.iter().filter_map(|folder| fs::read_to_string(folder.join(SDK_FOLDERS)).ok());
            let folders: Vec<String> = lists.collect();
            built.libraries.extend(folders.iter().flat_map(|list| list.lines()).map(PathBuf::from));
        }
        // Those with such a list hold stubs, which only a linker can read.
        built.libraries.retain(|folder| !folder.join(SDK_FOLDERS).exists());
        built.libraries.push(outputs.join(session.options.profile_folder()).join("deps"));
        built.libraries.push(session.toolchain.libraries(&self.target));
        for message in messages.iter().filter(|message| is_for_target(&message.executable)) {
            let path = message.executable.clone().expect("only messages with a program are taken");
            objects::check_machine(&path, &self.target)?;
            let package = session.project.packages.iter().find(|package| package.id == message.package_id);
            let Some(package) = package.filter(|_| message.profile.test) else { continue };
            let configured = session.toolchain.env.iter();
            let configured = configured.filter(|(name, entry)| entry.force || std::env::var_os(name).is_none());
            let mut env: Vec<_> = configured.map(|(name, entry)| (name.clone(), entry.value.clone())).collect();
            env.extend(package.variables());
            for script in scripts.iter().filter(|script| script.package_id == package.id) {
                env.extend(script.out_dir.iter().map(|folder| ("OUT_DIR".to_owned(), folder.into())));
                env.extend(script.env.iter().map(|(name, value)| (name.clone(), value.into())));
            }
            built.programs.push(Program { path, folder: package.folder(), env });
        }
        built.programs.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(built)
    }
}
