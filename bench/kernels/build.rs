//! Builds each adapter in `peers/` as a shared library. One that cannot be built leaves its reason in `NAME.log`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=peers");
    println!("cargo::rerun-if-env-changed=KERNWRIGHT_CACHE");
    println!("cargo::rerun-if-env-changed=CXX");
    let words = |text: &str| text.split(' ').map(OsString::from).collect::<Vec<_>>();
    build("openblas", "openblas", words("-lopenblas"));
    build("libxsmm", "libxsmm", words("-lxsmm -lxsmmnoblas -ldl -pthread"));

    let executorch = harness::installed("bench-executorch").join("executorch/lib");
    build(
        "xnnpack",
        "xnnpack",
        link(&executorch, &["libexecutorch_backend_xnnpack.so", "libexecutorch_threadpool.so"]),
    );

    let onednn = harness::installed("bench-onednn");
    let mut arguments = link(&onednn.join("lib"), &["libdnnl.so"]);
    arguments.extend(["-fopenmp".into(), "-isystem".into(), onednn.join("include").into()]);
    build("onednn", "onednn", arguments);

    let ggml = harness::installed("bench-ggml").join("vendor/llama-cpp-sys-2/llama.cpp/ggml");
    for (name, cpu) in [("ggml", "-march=native"), ("ggml-avx2", "-march=haswell -mtune=native")] {
        // Hiding and dropping what is not called leaves out the kernels that need the rest of ggml.
        let mut arguments =
            words(&format!("{cpu} -w -fopenmp -DNDEBUG -D_GNU_SOURCE -ffunction-sections -Wl,--gc-sections"));
        arguments.push("-Wl,--version-script=peers/exports.map".into());
        for folder in ["include", "src", "src/ggml-cpu"] {
            arguments.extend(["-I".into(), ggml.join(folder).into()]);
        }
        let sources = ggml.join("src/ggml-cpu/arch/x86");
        arguments.extend([sources.join("repack.cpp").into(), "-xc".into(), sources.join("quants.c").into()]);
        build(name, "ggml", arguments);
    }
}

/// The arguments that link `libraries` of `folder`, and find them there at run time.
fn link(folder: &Path, libraries: &[&str]) -> Vec<OsString> {
    let mut arguments = ["-Wl,--allow-shlib-undefined", "-Xlinker", "-rpath", "-Xlinker"].map(OsString::from).to_vec();
    arguments.push(folder.into());
    arguments.extend(libraries.iter().map(|library| folder.join(library).into()));
    arguments
}

fn build(name: &str, adapter: &str, arguments: Vec<OsString>) {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let (library, log) = (folder.join(format!("{name}.so")), folder.join(format!("{name}.log")));
    let source = Path::new("peers").join(format!("{adapter}.cpp"));
    let mut compiler = Command::new(env::var_os("CXX").unwrap_or("c++".into()));
    compiler.args(["-O3", "-shared", "-fPIC", "-o"]).arg(&library).arg(source).args(arguments);
    let failure = match compiler.output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(String::from_utf8_lossy(&output.stderr).into_owned()),
        Err(error) => Some(format!("cannot run the C++ compiler: {error}")),
    };
    if let Some(failure) = failure {
        fs::write(log, failure).expect("OUT_DIR can be written");
        // A path that does not exist makes Cargo try again, by when the peer may be installed.
        let _ = fs::remove_file(&library);
        println!("cargo::rerun-if-changed={}", library.display());
    }
}
