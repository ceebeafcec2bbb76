//! Published crates, whose own build scripts are the peers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::language::Language;
use crate::process::{command, dependency, folder_of, repository, run, write, write_package};

pub struct Subject {
    pub name: &'static str,
    /// The crate, and its version.
    package: [&'static str; 2],
    script: Script,
    /// The script's dependencies.
    pub dependencies: &'static str,
    /// The features that are on for both sides.
    pub features: &'static [&'static str],
    pub language: Language,
    /// The folder of the sources.
    pub sources: &'static str,
    /// Below that folder. All of them include the header.
    pub edited: [&'static str; 4],
    pub header: &'static str,
    /// What neither side builds, from the top of the crate.
    pub left_out: &'static [&'static str],
    port: Port,
}

/// A crate as it was downloaded.
pub struct Original {
    pub folder: PathBuf,
    pub features: Vec<String>,
}

enum Script {
    /// Its path, and texts to replace in it.
    Published(&'static str, &'static [(&'static str, &'static str)]),
    /// For a part of a library whose script can only build the whole.
    Written(&'static str),
}

/// The same library, built by kernwright.
enum Port {
    /// The folder of its name under `examples/`.
    Example,
    /// The folder of its name under `ports/`.
    Own,
}

pub const SUBJECTS: [Subject; 7] = [
    Subject {
        name: "opus",
        package: ["opusic-sys", "0.7.7"],
        script: Script::Published("build.rs", &[]),
        dependencies: "cmake = '0.1'",
        features: &["bundled", "fixed-point"],
        language: Language::C,
        sources: "opus",
        edited: ["celt/pitch.c", "celt/bands.c", "silk/NSQ.c", "src/opus_decoder.c"],
        header: "celt/arch.h",
        left_out: &[],
        port: Port::Example,
    },
    Subject {
        name: "zlib-ng",
        package: ["libz-ng-sys", "1.1.33"],
        script: Script::Published("zng/cmake.rs", &[]),
        dependencies: "cmake = '0.1'",
        features: &[],
        language: Language::C,
        sources: "src/zlib-ng",
        edited: ["deflate.c", "inflate.c", "trees.c", "compress.c"],
        header: "zbuild.h",
        left_out: &[],
        port: Port::Example,
    },
    Subject {
        name: "zstd",
        package: ["zstd-sys", "2.2.1"],
        script: Script::Published("build.rs", &[]),
        dependencies: "cc = { version = '1', features = ['parallel'] }\npkg-config = '0.3'",
        features: &["legacy", "zdict_builder"],
        language: Language::C,
        sources: "zstd/lib",
        edited: [
            "compress/zstd_compress.c",
            "compress/zstd_fast.c",
            "decompress/zstd_decompress.c",
            "common/zstd_common.c",
        ],
        header: "common/zstd_internal.h",
        left_out: &[],
        port: Port::Example,
    },
    Subject {
        name: "ggml",
        package: ["llama-cpp-sys-2", "0.1.161"],
        script: Script::Written(include_str!("../../programs/ggml_script.rs")),
        dependencies: "cmake = '0.1'",
        features: &[],
        language: Language::C,
        sources: "llama.cpp/ggml/src",
        edited: ["ggml-cpu/ggml-cpu.c", "ggml-cpu/ops.cpp", "ggml-cpu/vec.cpp", "ggml-cpu/arch/x86/quants.c"],
        header: "ggml-impl.h",
        left_out: &[],
        port: Port::Own,
    },
    Subject {
        name: "rav1e",
        package: ["rav1e", "0.8.1"],
        script: Script::Published(
            "build.rs",
            &[
                // It would not notice an edit of the header.
                ("once(config))", "once(config)).chain([Path::new(\"src/ext/x86/x86inc.asm\")])"),
                // This has nothing to do with the assembly.
                ("built::write_built_file()", "Some(())"),
            ],
        ),
        dependencies: "cc = { version = '1', features = ['parallel'] }\nnasm-rs = { version = '0.3', features = ['parallel'] }",
        features: &["asm"],
        language: Language::Nasm,
        sources: "src",
        edited: ["x86/itx_avx2.asm", "x86/mc_avx2.asm", "x86/cdef_avx2.asm", "x86/satd.asm"],
        header: "ext/x86/x86inc.asm",
        left_out: &["src/bin", "examples", "benches"],
        port: Port::Own,
    },
    Subject {
        name: "candle",
        package: ["candle-kernels", "0.11.1"],
        script: Script::Published(
            "build.rs",
            &[
                ("fn main() ->", "fn main() { modules().unwrap() }\nfn modules() ->"),
                // It would not notice an edit of the header.
                (".build_ptx()", ".watch([\"src/cuda_utils.cuh\"]).build_ptx()"),
                ("let mut moe_sources", "return Ok(());\nlet mut moe_sources"),
            ],
        ),
        dependencies: "cudaforge = '=0.1.6'",
        features: &[],
        language: Language::Cuda,
        sources: "src",
        edited: ["affine.cu", "fill.cu", "sort.cu", "ternary.cu"],
        header: "cuda_utils.cuh",
        // It belongs to the static library.
        left_out: &["src/mmvq_gguf.cu"],
        port: Port::Own,
    },
    Subject {
        name: "libdeflate",
        package: ["libdeflate-sys", "1.27.1"],
        script: Script::Published("build.rs", &[]),
        dependencies: "cc = '1'",
        features: &[],
        language: Language::C,
        sources: "libdeflate",
        edited: ["lib/deflate_compress.c", "lib/deflate_decompress.c", "lib/crc32.c", "lib/gzip_compress.c"],
        header: "lib/lib_common.h",
        left_out: &[],
        port: Port::Own,
    },
];

impl Subject {
    pub fn fetch(&self, scratch: &Path) -> Result<Original> {
        let [package, version] = self.package;
        write(&scratch.join("src/lib.rs"), "")?;
        write_package(scratch, &format!("[dependencies]\n{package} = '={version}'"))?;
        let found = dependency(scratch, package)?;
        let features = found["features"].as_object().into_iter().flat_map(|features| features.keys());
        let features = features.filter(|name| *name != "default").cloned().collect();
        Ok(Original { folder: folder_of(&found)?, features })
    }

    pub fn script(&self, original: &Original) -> Result<String> {
        let (path, changes) = match self.script {
            Script::Written(text) => return Ok(text.to_owned()),
            Script::Published(path, changes) => (path, changes),
        };
        let mut text = fs::read_to_string(original.folder.join(path))?;
        for (old, new) in changes {
            ensure!(text.contains(old), "the script of {} has no `{old}`", self.name);
            text = text.replace(old, new);
        }
        Ok(text)
    }

    /// Writes `kernels.toml` into a copy of the crate, with the port's own files.
    pub fn write_port(&self, folder: &Path) -> Result<()> {
        if let Port::Own = self.port {
            let port = repository().join("bench/build/ports").join(self.name);
            return run(command("cp", &port).args(["-R", "."]).arg(folder)).map(drop);
        }
        let example = repository().join("examples").join(self.name);
        if example.join("c").exists() {
            run(command("cp", folder).arg("-R").arg(example.join("c")).arg("."))?;
        }
        let text = fs::read_to_string(example.join("kernels.toml"))?;
        // The published scripts make no bindings either.
        let libraries = text.split("[bindings.").next().unwrap_or(&text);
        write(&folder.join("kernels.toml"), &libraries.replace(&format!("{{{}}}/", self.package[0]), ""))
    }
}
