//! Does what a page of the guide says, block by block, in an empty folder.
//!
//! | Block | Is |
//! |---|---|
//! | `console` | Commands after `$ `, each with lines that it prints. One that ends in `# fails` must fail |
//! | `sh` | Commands that need what a test cannot have. They are not run |
//! | `diff` | A change to the file that its first line names |
//! | Any other | The whole of the file that its first line names |

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kernwright_tests::{Downstream, cargo_kernwright, fenced_blocks, files_in, path_with, repository, run, write_file};

pub struct Reader {
    folder: PathBuf,
    variables: Vec<(String, OsString)>,
    _scratch: tempfile::TempDir,
}

impl Reader {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { folder: scratch.path().to_owned(), variables: Vec::new(), _scratch: scratch }
            .var("PATH", path_with(cargo_kernwright().parent().unwrap()))
            .var("CARGO_TERM_COLOR", "never")
            // As for the other downstream crates, so that kernwright is compiled once.
            .var("CARGO_TARGET_DIR", Downstream::target_dir())
            .var("CARGO_PROFILE_DEV_DEBUG", "false")
    }

    pub fn var(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.to_owned(), value.into()));
        self
    }

    pub fn follow(mut self, page: &str) {
        for (language, text) in fenced_blocks(&format!("docs/guide/{page}")) {
            match language.as_str() {
                "console" => self.type_commands(&text),
                "sh" => {}
                "diff" => self.edit(&text),
                _ => write_file(&self.file_named_by(&text), &text),
            }
        }
    }

    fn file_named_by(&self, block: &str) -> PathBuf {
        let words: Vec<&str> = block.lines().next().unwrap().split(' ').collect();
        let ["#" | "//", path] = words[..] else { panic!("the first line names no file:\n{block}") };
        self.folder.join(path)
    }

    fn edit(&self, diff: &str) {
        let (mut before, mut after) = (String::new(), String::new());
        for line in diff.lines().skip(1) {
            let (sign, text) = line.split_at(1);
            if sign != "+" {
                before += &format!("{text}\n");
            }
            if sign != "-" {
                after += &format!("{text}\n");
            }
        }
        let file = self.file_named_by(diff);
        let text = fs::read_to_string(&file).unwrap();
        assert_eq!(text.matches(&before).count(), 1, "the change has no one place:\n{diff}");
        fs::write(file, text.replace(&before, &after)).unwrap();
    }

    fn type_commands(&mut self, block: &str) {
        for entry in format!("\n{block}").split("\n$ ").skip(1) {
            let (command, shown) = entry.split_once('\n').unwrap_or((entry, ""));
            if let Some(folder) = command.strip_prefix("cd ") {
                self.enter_crate(folder);
            } else if let Some(setting) = command.strip_prefix("export ") {
                let (name, value) = setting.split_once('=').unwrap();
                self.variables.push((name.to_owned(), value.into()));
            } else {
                let outcome = run(&mut self.shell(command));
                let printed = if command.ends_with("# fails") { outcome.fails() } else { outcome.succeeds() }.text();
                println!("$ {command}\n{printed}");
                for line in shown.lines() {
                    assert!(printed.lines().any(|real| shows(line, real)), "`{command}` does not print `{line}`");
                }
            }
        }
    }

    fn shell(&self, command: &str) -> Command {
        let mut shell = Downstream::outside_cargo("sh");
        shell.arg("-c").arg(command.replace("../kernwright/", "\"$CLONE\"/")).env("CLONE", repository());
        shell.current_dir(&self.folder).envs(self.variables.iter().cloned());
        shell
    }

    /// Gives the crate the workspace's versions of its dependencies, and the shared target folder, less its own last build.
    fn enter_crate(&mut self, name: &str) {
        self.folder.push(name);
        let profile = Downstream::target_dir().join("debug");
        for folder in ["build", ".fingerprint"].map(|folder| profile.join(folder)) {
            fs::create_dir_all(&folder).unwrap();
            for unit in files_in(&folder, "") {
                if unit.file_name().unwrap().to_str().unwrap().rsplit_once('-').is_some_and(|(start, _)| start == name)
                {
                    fs::remove_dir_all(unit).unwrap();
                }
            }
        }
        run(&mut self.shell("ln -s \"$CARGO_TARGET_DIR\" target")).succeeds();
        fs::copy(repository().join("Cargo.lock"), self.folder.join("Cargo.lock")).unwrap();
    }
}

/// Whether `real` holds the parts of `shown` in their order, whatever the widths of their spaces.
fn shows(shown: &str, real: &str) -> bool {
    let narrowed = |text: &str| text.split_whitespace().collect::<Vec<&str>>().join(" ");
    let real = narrowed(real);
    let mut rest = real.as_str();
    for part in shown.split("..") {
        match rest.split_once(&narrowed(part)) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}
