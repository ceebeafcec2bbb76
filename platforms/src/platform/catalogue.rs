//! The built-in platforms and the project's own, and choosing among them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use toml::{Table, Value};

use super::Platform;
use crate::console::WrongCall;
use crate::text;

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));
const PROJECT_FOLDER: &str = ".kernwright/platforms";
const LONGEST_CHAIN: usize = 16;
/// Lists that add to those of the extended file. Any other value replaces.
const ADDING: [&str; 6] = ["apt", "requires", "cflags", "cxxflags", "rustflags", "link_flags"];

/// Every platform, by name.
pub(crate) struct Catalogue {
    pub platforms: Vec<Platform>,
    /// The folder that holds `.kernwright`, from which relative paths start.
    pub project: PathBuf,
}

struct File {
    origin: String,
    table: Table,
}

#[derive(Default)]
struct Files {
    built_in: BTreeMap<String, File>,
    project: BTreeMap<String, File>,
}

impl File {
    fn parse(origin: String, text: &str) -> Result<Self> {
        Ok(Self { table: text::parse_toml(text).with_context(|| format!("in {origin}"))?, origin })
    }
}

impl Files {
    /// A file's keys over those of the files that it extends.
    fn flatten(&self, name: &str, file: &File, depth: usize) -> Result<Table> {
        let mut own = file.table.clone();
        if let Some(other) = own.remove("packages_of") {
            let mut borrowed = self.packages_of(&other, depth)?;
            overlay(&mut borrowed, own);
            own = borrowed;
        }
        let parent = match own.remove("extends") {
            Some(Value::String(parent)) => parent,
            Some(_) => bail!("`extends` must be the name of one platform"),
            // Without a target of its own, a file named after a built-in platform amends it.
            None if self.overrides(name, file) && !own.contains_key("target") => name.to_owned(),
            None => return Ok(own),
        };
        ensure!(depth < LONGEST_CHAIN, "`extends` goes round in a circle, or through more than {LONGEST_CHAIN} files");
        let base = self.project.get(&parent).filter(|_| parent != name).or_else(|| self.built_in.get(&parent));
        let base = base.with_context(|| format!("it extends {parent:?}, and there is no such platform"))?;
        let mut table = self.flatten(&parent, base, depth + 1)?;
        if parent != name {
            // These say how the other platform is listed, not how it is built.
            table.retain(|key, _| !["row", "default", "prefer"].contains(&key));
        }
        if own.get("runner").is_some_and(|runner| runner.get("kind").is_some()) {
            table.remove("runner");
        }
        overlay(&mut table, own);
        Ok(table)
    }

    /// The `apt` and `package` keys of the platform that `other` names.
    fn packages_of(&self, other: &Value, depth: usize) -> Result<Table> {
        let name = other.as_str().context("`packages_of` must be the name of one platform")?;
        ensure!(depth < LONGEST_CHAIN, "`packages_of` goes round in a circle");
        let file = self.project.get(name).or_else(|| self.built_in.get(name));
        let file = file.with_context(|| format!("it takes the packages of {name:?}, and there is no such platform"))?;
        let mut table = self.flatten(name, file, depth + 1)?;
        table.retain(|key, _| ["apt", "package"].contains(&key));
        Ok(table)
    }

    fn overrides(&self, name: &str, file: &File) -> bool {
        self.built_in.get(name).is_some_and(|built_in| !std::ptr::eq(built_in, file))
    }
}

fn overlay(base: &mut Table, own: Table) {
    for (key, value) in own {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(own)) if key == "package" => base.extend(own),
            (Some(Value::Table(base)), Value::Table(own)) => overlay(base, own),
            (Some(Value::Array(base)), Value::Array(own)) if ADDING.contains(&key.as_str()) => base.extend(own),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

impl Catalogue {
    /// The built-in platforms, with those of the nearest `.kernwright/platforms` at or above `folder`.
    pub fn load(folder: &Path) -> Result<Self> {
        let mut project = Vec::new();
        let root = folder.ancestors().find(|above| above.join(PROJECT_FOLDER).is_dir());
        if let Some(found) = root.map(|root| root.join(PROJECT_FOLDER)) {
            for entry in fs::read_dir(&found).with_context(|| format!("cannot read {}", found.display()))? {
                let path = entry?.path();
                let file_name = path.file_name().unwrap_or_default().to_string_lossy();
                // Editors and macOS leave hidden files with the same ending.
                if let Some(name) = file_name.strip_suffix(".toml").filter(|name| !name.starts_with('.')) {
                    project
                        .push((name.to_owned(), File::parse(path.display().to_string(), &text::read_config(&path)?)?));
                }
            }
        }
        Self::with(project, root.unwrap_or(folder))
    }

    fn with(project: Vec<(String, File)>, root: &Path) -> Result<Self> {
        let mut files = Files { project: project.into_iter().collect(), ..Files::default() };
        for (name, text) in BUILT_IN {
            files.built_in.insert((*name).to_owned(), File::parse(format!("the built-in platform `{name}`"), text)?);
        }
        let mut platforms = Vec::new();
        // The project's come first, so that an error names the file that has it, not one that extends that.
        let kept = files.built_in.iter().filter(|(name, _)| !files.project.contains_key(*name));
        for (name, file) in files.project.iter().chain(kept).filter(|(name, _)| !name.starts_with('_')) {
            let read = || files.flatten(name, file, 0)?.try_into::<Platform>()?.finish(name);
            platforms.push(read().with_context(|| format!("in {}", file.origin))?);
        }
        platforms.sort_by_key(|platform| (platform.name != "native", 2 - platform.reach as u8, platform.name.clone()));
        let catalogue = Self { platforms, project: root.to_owned() };
        catalogue.check()?;
        Ok(catalogue)
    }

    fn check(&self) -> Result<()> {
        let mut rows = BTreeSet::new();
        for platform in &self.platforms {
            for row in &platform.rows {
                ensure!(
                    rows.insert(&row.name),
                    "two `[[row]]` tables are named `{}`; one is in `{}`",
                    row.name,
                    platform.name
                );
            }
            if let Some(other) = &platform.prefer {
                let has_sdk = self.get(other).is_some_and(|other| other.sdk.is_some());
                ensure!(has_sdk, "`{}` prefers {other:?}, which is no platform with an `sdk`", platform.name);
            }
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&Platform> {
        self.platforms.iter().find(|platform| platform.name == name)
    }

    /// The platforms that `names` choose, each with only its chosen rows. No names choose the default ones.
    ///
    /// A name is a row's, a platform's or a target's.
    pub fn select(&self, names: &[String]) -> Result<Vec<Platform>> {
        let mut unused: BTreeSet<&String> = names.iter().collect();
        let mut chosen = self.platforms.clone();
        for platform in &mut chosen {
            let is_default = platform.default.unwrap_or(true);
            platform.rows.retain(|row| {
                let matching = names.iter().filter(|&name| {
                    *name == row.name || *name == platform.name || (is_default && *name == platform.target)
                });
                let matches = matching.map(|name| unused.remove(name)).count();
                matches > 0 || (names.is_empty() && is_default)
            });
        }
        if let Some(name) = unused.first() {
            let known: Vec<&str> = self.platforms.iter().map(|platform| platform.name.as_str()).collect();
            let help = format!("choose from {}, or add a file to {PROJECT_FOLDER}", known.join(", "));
            bail!(WrongCall(format!("there is no platform named {name:?}\n  help: {help}")));
        }
        chosen.retain(|platform| !platform.rows.is_empty());
        Ok(chosen)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn with(files: &[(&str, &str)]) -> Result<Catalogue> {
        let parse = |&(name, text): &(&str, &str)| Ok((name.to_owned(), File::parse(format!("{name}.toml"), text)?));
        Catalogue::with(files.iter().map(parse).collect::<Result<_>>()?, Path::new("."))
    }

    fn rows(names: &[&str]) -> Vec<String> {
        let names: Vec<String> = names.iter().map(ToString::to_string).collect();
        let chosen = with(&[]).unwrap().select(&names).unwrap();
        chosen.into_iter().flat_map(|platform| platform.rows).map(|row| row.name).collect()
    }

    #[test]
    fn a_name_is_a_row_a_platform_or_a_target() {
        assert_eq!(rows(&["aarch64"]), ["aarch64-neon", "aarch64-dotprod", "aarch64-sve"]);
        assert_eq!(rows(&["hexagon", "aarch64-sve", "hexagon"]), ["aarch64-sve", "hexagon"]);
        assert_eq!(rows(&["aarch64-linux-android"]), ["android"]);
        assert!(!rows(&[]).contains(&"android-adb".to_owned()));
    }

    #[test]
    fn a_project_amends_replaces_and_extends() {
        let catalogue = with(&[
            ("aarch64", "cc = 'my-cc'\napt = ['mine']"),
            ("armv7", "target = 'other'\nreach = 'link'"),
            ("board", "extends = 'aarch64'\nrunner = { kind = 'ssh', host = 'board' }"),
        ])
        .unwrap();
        let [aarch64, armv7, board] = ["aarch64", "armv7", "board"].map(|name| catalogue.get(name).unwrap());
        assert_eq!((aarch64.cc.as_deref(), aarch64.rows.len()), (Some("my-cc"), 3));
        assert!(aarch64.apt.contains(&"mine".to_owned()) && aarch64.apt.contains(&"qemu-user".to_owned()));
        assert_eq!(armv7.cc, None);
        assert_eq!((board.cc.as_deref(), board.rows[0].name.as_str()), (Some("my-cc"), "board"));
        assert!(board.runner.command.is_empty() && board.runner.env.is_empty());
    }

    #[test]
    fn mistakes_name_their_cause() {
        for (text, cause) in [
            ("extends = 'nowhere'", "no such platform"),
            ("extends = 'other'", "circle"),
            ("extends = 'native'\npackages_of = 'nowhere'", "no such platform"),
            ("extends = 'native'\npackages_of = 'other'", "circle"),
            ("extends = 'native'\npackage.p.builtin = 'x'", "no built-in sources"),
            ("extends = 'native'\npackage.p.debian = { release = 'r', package = [], files = [] }", "names none"),
            (
                "extends = 'native'\npackage.p.debian = { release = 'r', component = 'a b', package = 'p', files = [] }",
                "cannot name a component",
            ),
            ("extends = 'native'\nlinkr = 'x'", "linkr"),
            ("target = 'x'", "reach"),
            ("target = \"x\\n- run: y\"\nreach = 'link'", "cannot name a target"),
            ("extends = 'native'\napt = ['libc6-']", "Debian package"),
            ("extends = 'native'\npackage.'../up'.pip = ['x']", "cannot name a package"),
            ("extends = 'native'\npackage.p.files.'../up' = ''", "inside"),
            ("extends = 'native'\nrunner.kind = 'ssh'", "needs a `host`"),
            ("extends = 'native'\nrow = [{ name = 'wasm' }]", "two `[[row]]` tables"),
        ] {
            let error = with(&[("mine", text), ("other", "extends = 'mine'")]).err().expect(text);
            assert!(format!("{error:#}").contains(cause), "{text}: {error:#}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_file_reads_the_same_however_it_is_saved(index in 0..BUILT_IN.len(), mark: bool, crlf: bool, end: bool) {
            let (name, clean) = BUILT_IN[index];
            let mut saved = format!("{}{}", if mark { "\u{feff}" } else { "" }, if end { clean } else { clean.trim_end() });
            if crlf {
                saved = saved.replace('\n', "\r\n");
            }
            let read = |text: &str| format!("{:?}", with(&[(name, text)]).unwrap().platforms);
            prop_assert!(read(&saved) == read(clean), "{name} changed");
        }
    }
}
