//! What is built.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::builder::Tool;
use crate::process::{command, dependency, folder_of, repository, run, write};
use crate::{MAIN_PROJECT, Scenario};

#[derive(Clone, Copy)]
pub enum Project {
    /// This many small sources that include `immintrin.h`.
    Intrinsics(usize),
    /// This many tiny sources, whose headers lie in many folders. It shows the cost of knowing what has changed.
    Many(usize),
    Example(&'static Example),
}

/// A real project under `examples/`, with a copy of its sources that can be edited.
pub struct Example {
    name: &'static str,
    /// The crate that has the sources, and their folder in it.
    sources: [&'static str; 2],
    edited: &'static str,
    check: &'static str,
}

const BLAKE3: Example = Example {
    name: "blake3",
    sources: ["blake3", "c"],
    edited: "c/blake3.c",
    check: include_str!("../programs/blake3.c"),
};
const OPUS: Example = Example {
    name: "opus",
    sources: ["opusic-sys", "opus"],
    edited: "opus/celt/pitch.c",
    check: include_str!("../programs/opus.c"),
};
const INCLUDE_FOLDERS: usize = 100;
const COPY: &str = "c/copy";

impl Example {
    fn write(&self, folder: &Path) -> Result<()> {
        let (example, [package, part]) = (repository().join("examples").join(self.name), self.sources);
        let original = folder_of(&dependency(&example, package)?)?;
        fs::create_dir_all(folder.join(COPY))?;
        run(command("cp", folder).arg("-R").arg(example.join("c")).arg("."))?;
        run(command("cp", folder).arg("-R").arg(original.join(part)).arg(COPY))?;

        let manifest = fs::read_to_string(example.join("kernels.toml"))?.replace(&format!("{{{package}}}"), COPY);
        write(&folder.join("kernels.toml"), manifest.split("[bindings.").next().unwrap_or_default())?;
        write(&folder.join("check.c"), self.check)
    }
}

impl Project {
    pub fn all() -> Vec<Self> {
        vec![Self::Intrinsics(40), Self::Intrinsics(1), Self::Many(3000), Self::Example(&BLAKE3), Self::Example(&OPUS)]
    }

    pub fn name(self) -> String {
        match self {
            Self::Intrinsics(1) => "1-file".to_owned(),
            Self::Intrinsics(count) | Self::Many(count) => format!("{count}-files"),
            Self::Example(example) => example.name.to_owned(),
        }
    }

    /// Why this machine cannot build and run it.
    pub fn obstacle(self) -> Option<&'static str> {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            return None;
        }
        Some("it needs Linux and a CPU with AVX2")
    }

    pub fn has(self, scenario: Scenario) -> bool {
        match (self, scenario) {
            (Self::Many(_), _) => scenario == Scenario::Edit,
            (_, Scenario::Header) => self.name() == MAIN_PROJECT,
            _ => true,
        }
    }

    /// `cc` would compile thousands of sources at each edit.
    pub fn has_peer(self, tool: Tool) -> bool {
        tool != Tool::Cc || !matches!(self, Self::Many(_))
    }

    /// The header that kernwright precompiles, which Ninja then gets too.
    pub fn precompiled_header(self) -> Option<&'static str> {
        matches!(self, Self::Intrinsics(3..)).then_some("immintrin.h")
    }

    /// Writes the sources under `c/`, `kernels.toml`, and `check.c`, whose `answer` runs the code that was built.
    pub fn write(self, folder: &Path) -> Result<()> {
        let count = match self {
            Self::Intrinsics(count) => count,
            Self::Many(count) => return write_many(folder, count),
            Self::Example(example) => return example.write(folder),
        };
        let mut calls = String::new();
        for index in 0..count {
            let source = include_str!("../programs/intrinsics.c").replace("INDEX", &index.to_string());
            write(&folder.join(format!("c/part_{index}.c")), &source)?;
            calls += &format!("float part_{index}(size_t, const float *);\nsum += part_{index}(19, x);\n");
        }
        let answer =
            "#include <stddef.h>\ndouble answer(void) {\nfloat x[19] = {1, 2, 3, [17] = 4};\ndouble sum = 0;\n";
        write(&folder.join("check.c"), &format!("{answer}{calls}return sum;\n}}\n"))?;
        write(&folder.join("c/common.h"), "#define SCALE 2.0f\n")?;
        write(&folder.join("kernels.toml"), "[library.parts]\navx2 = \"c/*.c\"\n")
    }

    /// Edits one source, or else the header that all of them include, so that `edit_number` returns `number`.
    pub fn edit(self, folder: &Path, scenario: Scenario, number: usize) -> Result<()> {
        let source = match self {
            Self::Intrinsics(_) | Self::Many(_) => folder.join("c/part_0.c"),
            Self::Example(example) => folder.join(COPY).join(example.edited),
        };
        if scenario == Scenario::Header {
            replace_ending(&folder.join("c/common.h"), &format!("enum {{ REVISION = {number} }};\n"))?;
        }
        replace_ending(&source, &format!("int edit_number(void) {{ return {number}; }}\n"))
    }
}

fn write_many(folder: &Path, count: usize) -> Result<()> {
    let mut include: Vec<String> = Vec::new();
    for index in 0..INCLUDE_FOLDERS {
        write(&folder.join(format!("c/include_{index}/header_{index}.h")), &format!("#define V{index} {index}\n"))?;
        include.push(format!("c/include_{index}"));
    }
    for index in 0..count {
        let mut source = "#include <stdint.h>\n#include <string.h>\n".to_owned();
        for step in 0..5 {
            source += &format!("#include \"header_{}.h\"\n", (index + 17 * step) % INCLUDE_FOLDERS);
        }
        source += &format!("int part_{index}(void) {{ return V{}; }}\n", index % INCLUDE_FOLDERS);
        write(&folder.join(format!("c/part_{index}.c")), &source)?;
    }
    let last = count - 1;
    write(
        &folder.join("check.c"),
        &format!("int part_{last}(void);\ndouble answer(void) {{ return part_{last}(); }}\n"),
    )?;
    write(&folder.join("kernels.toml"), &format!("[library.parts]\ninclude = {include:?}\nportable = \"c/*.c\"\n"))
}

/// Puts `ending` after the file's own text, in place of any earlier one.
pub fn replace_ending(path: &Path, ending: &str) -> Result<()> {
    let is_nasm = path.extension().is_some_and(|extension| extension == "asm");
    let mark = if is_nasm { "\n; The benchmark's edit\n" } else { "\n/* The benchmark's edit */\n" };
    let text = fs::read_to_string(path)?;
    write(path, &format!("{}{mark}{ending}", text.split_once(mark).map_or(&*text, |(original, _)| original)))
}
