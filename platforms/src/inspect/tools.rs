//! `doctor`'s look at the assemblers, and at the instruction sets that the C compiler can build.

use std::fs;

use anyhow::{Context, Result};
use kernwright::{Directive, Library, Machine, Manifest, Source};

/// Each assembler that a source can name, and a source for it.
const ASSEMBLERS: [(&str, &str, &str); 4] = [
    ("gnu", "empty.S", ".text\n"),
    ("nasm", "empty.asm", "section .text\n"),
    ("yasm", "empty.asm", "section .text\n"),
    ("masm", "masm.asm", "END\n"),
];

/// Whether one thing works, as a build would find out.
pub(super) struct Finding {
    /// `assembler` or `isa`.
    pub kind: &'static str,
    pub name: String,
    pub problem: Option<String>,
}

pub(super) fn examine(machine: &Machine) -> Result<Vec<Finding>> {
    let folder = machine.out_dir().join("tools");
    let write = |name: &str, text: &str| {
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), text));
        written.with_context(|| format!("cannot write in {}", folder.display()))
    };
    let manifest = |library: Library| Manifest::new(&folder)?.library(library);
    let target = machine.platform();
    let mut findings: Vec<Finding> = Vec::new();
    for (name, file, text) in ASSEMBLERS {
        if (name != "gnu" && !target.arch.starts_with("x86")) || (name == "masm" && target.os != "windows") {
            continue;
        }
        write(file, text)?;
        let library = Library::new(name).source("portable", Source::new(file).set("assembler", name));
        let built = manifest(library).and_then(|manifest| manifest.plan(machine)?.execute(machine));
        findings.push(Finding { kind: "assembler", name: name.to_owned(), problem: built.err().map(describe) });
    }
    write("empty.c", "typedef int not_empty;\n")?;
    for isa in Manifest::new(&folder)?.isas_of(target) {
        let problem = match manifest(Library::new("rows").source(&isa, "empty.c")).and_then(|it| it.plan(machine)) {
            Ok(plan) if plan.directives().contains(&Directive::Cfg(format!("rows_{isa}"))) => None,
            Ok(plan) => plan.directives().iter().rev().find_map(|directive| match directive {
                Directive::Warning(text) => {
                    Some(text.split_once("dropped: ").map_or(&**text, |(_, why)| why).to_owned())
                }
                _ => None,
            }),
            Err(error) => Some(describe(error)),
        };
        findings.push(Finding { kind: "isa", name: isa, problem });
    }
    Ok(findings)
}

/// Without the place, which is in this file.
fn describe(error: kernwright::Error) -> String {
    let headline = error.headline().split_once("`: ").map_or(error.headline(), |(_, problem)| problem);
    [&[headline.to_owned()], error.helps()].concat().join("; ")
}
