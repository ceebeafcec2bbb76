//! Trial runs of a tool that chooses the names of its own outputs.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::Machine;
use crate::{Error, Result};

/// What a tool that ran to its end gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Generated {
    /// The name and the text of each file, in the order of the names.
    Files(Vec<(String, String)>),
    /// What it printed when it failed.
    Refusal(String),
}

impl Machine {
    /// Runs the command that `command_for` makes for an empty scratch folder, and reads what it writes there.
    ///
    /// # Errors
    /// If the tool does not start or hangs, or the folder cannot be used.
    pub fn try_generate(&self, command_for: &dyn Fn(&Path) -> Command) -> Result<Generated> {
        let folder = self.trial_folder();
        fs::create_dir_all(&folder).map_err(|cause| Error::io("write in", &folder, &cause))?;
        let generated = self.generate_in(&folder, &mut command_for(&folder));
        // One that is left behind costs only room.
        let _ = fs::remove_dir_all(&folder);
        generated
    }

    fn generate_in(&self, folder: &Path, command: &mut Command) -> Result<Generated> {
        let program = Path::new(command.get_program()).display().to_string();
        let answer =
            self.run_command(command).map_err(|why| Error::new(format!("cannot run {program}")).detail(why))?;
        if !answer.success {
            return Ok(Generated::Refusal(answer.text()));
        }
        let mut files = Vec::new();
        for name in self.list(folder) {
            let path = folder.join(&name);
            let bytes = fs::read(&path).map_err(|cause| Error::io("read", &path, &cause))?;
            files.push((name, String::from_utf8_lossy(&bytes).into_owned()));
        }
        Ok(Generated::Files(files))
    }
}
