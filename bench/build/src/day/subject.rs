//! Published crates, whose own build scripts are the peers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::process::{command, dependency, folder_of, repository, run, write, write_package};

pub struct Subject {
    pub name: &'static str,
    /// The crate, and its version.
    package: [&'static str; 2],
    pub script: &'static str,
    /// The script's dependencies.
    pub dependencies: &'static str,
    /// The features that are on for both sides.
    pub features: &'static [&'static str],
    /// The folder of the C sources.
    pub sources: &'static str,
    /// Below that folder. All of them include the header.
    pub edited: [&'static str; 4],
    pub header: &'static str,
    port: Port,
}

/// A crate as it was downloaded.
pub struct Original {
    pub folder: PathBuf,
    pub features: Vec<String>,
}

/// The same library, built by kernwright.
enum Port {
    /// The folder of this name under `examples/`.
    Example,
    Manifest(&'static str),
}

pub const SUBJECTS: [Subject; 4] = [
    Subject {
        name: "opus",
        package: ["opusic-sys", "0.7.7"],
        script: "build.rs",
        dependencies: "cmake = '0.1'",
        features: &["bundled", "fixed-point"],
        sources: "opus",
        edited: ["celt/pitch.c", "celt/bands.c", "silk/NSQ.c", "src/opus_decoder.c"],
        header: "celt/arch.h",
        port: Port::Example,
    },
    Subject {
        name: "zlib-ng",
        package: ["libz-ng-sys", "1.1.33"],
        script: "zng/cmake.rs",
        dependencies: "cmake = '0.1'",
        features: &[],
        sources: "src/zlib-ng",
        edited: ["deflate.c", "inflate.c", "trees.c", "compress.c"],
        header: "zbuild.h",
        port: Port::Example,
    },
    Subject {
        name: "zstd",
        package: ["zstd-sys", "2.2.1"],
        script: "build.rs",
        dependencies: "cc = { version = '1', features = ['parallel'] }\npkg-config = '0.3'",
        features: &["legacy", "zdict_builder"],
        sources: "zstd/lib",
        edited: [
            "compress/zstd_compress.c",
            "compress/zstd_fast.c",
            "decompress/zstd_decompress.c",
            "common/zstd_common.c",
        ],
        header: "common/zstd_internal.h",
        port: Port::Example,
    },
    Subject {
        name: "libdeflate",
        package: ["libdeflate-sys", "1.27.1"],
        script: "build.rs",
        dependencies: "cc = '1'",
        features: &[],
        sources: "libdeflate",
        edited: ["lib/deflate_compress.c", "lib/deflate_decompress.c", "lib/crc32.c", "lib/gzip_compress.c"],
        header: "lib/lib_common.h",
        port: Port::Manifest("[library.deflate]\ninclude = 'libdeflate'\nportable = 'libdeflate/lib/**/*.c'\n"),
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

    /// Writes `kernels.toml` into a copy of the crate, with the port's own sources. Returns whether it needs `sdks`.
    pub fn write_port(&self, folder: &Path) -> Result<bool> {
        let manifest = match self.port {
            Port::Manifest(text) => text.to_owned(),
            Port::Example => {
                let example = repository().join("examples").join(self.name);
                if example.join("c").exists() {
                    run(command("cp", folder).arg("-R").arg(example.join("c")).arg("."))?;
                }
                let text = fs::read_to_string(example.join("kernels.toml"))?;
                // The published scripts make no bindings either.
                let libraries = text.split("[bindings.").next().unwrap_or(&text);
                libraries.replace(&format!("{{{}}}/", self.package[0]), "")
            }
        };
        write(&folder.join("kernels.toml"), &manifest)?;
        Ok(manifest.contains("[sdk."))
    }
}
