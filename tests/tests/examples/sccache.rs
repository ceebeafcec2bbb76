//! A real sccache, with a server and a store of the test's own.

use std::ffi::OsString;
use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use kernwright::{Machine, Manifest};
use kernwright_tests::{Downstream, installed, run};

const MANIFEST: &str = r#"
[kernel.scale]
signature = "fn(x: i32) -> i32"
portable = "c/scale.c"

[library.offset]
portable = "c/offset.c"
"#;
const MAIN: &str = r#"
unsafe extern "C" {
    safe fn offset(x: i32) -> i32;
}
fn main() {
    print!("{}", offset(cached::scale(10)));
}
"#;
const SCALE: &str = "#include \"step.h\"\nint scale(int x) { return x * STEP; }\n";

struct Server {
    program: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    _store: tempfile::TempDir,
}

impl Server {
    /// Debian's release, and a later one that also hashes line markers.
    fn each() -> impl Iterator<Item = Self> {
        ["sccache".into(), installed("sccache").join("bin/sccache")].into_iter().map(Self::start)
    }

    /// The free port may be taken before the server listens on it, and a busy machine may outlast its patience.
    fn start(program: PathBuf) -> Self {
        (0..3).find_map(|_| Self::try_start(program.clone())).expect("sccache's server does not start")
    }

    fn try_start(program: PathBuf) -> Option<Self> {
        let store = tempfile::tempdir().unwrap();
        fs::write(store.path().join("config"), "").unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let variables = vec![
            ("SCCACHE_SERVER_PORT", port.to_string().into()),
            ("SCCACHE_DIR", store.path().join("objects").into()),
            ("SCCACHE_CONF", store.path().join("config").into()),
            ("SCCACHE_IDLE_TIMEOUT", "300".into()),
        ];
        let server = Self { program, variables, _store: store };
        let status = server.command("--start-server").stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        status.success().then_some(server)
    }

    /// Without the user's variables, which may name a remote store.
    fn command(&self, action: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(self.variables.clone()).arg(action);
        command
    }

    /// The hits and the misses since the last call.
    fn counts(&self) -> [u64; 2] {
        let stats = run(self.command("--show-stats").arg("--stats-format=json")).succeeds().stdout;
        run(&mut self.command("--zero-stats")).succeeds();
        let stats: serde_json::Value = serde_json::from_str(&stats).unwrap();
        ["cache_hits", "cache_misses"].map(|name| stats["stats"][name]["counts"]["C/C++"].as_u64().unwrap_or(0))
    }

    /// Builds into `out`, as Cargo's `RUSTC_WRAPPER` asks, and returns the archives.
    fn build(&self, checkout: &Downstream, out: &str, compiler: &str, debug: bool) -> Vec<Vec<u8>> {
        let out = checkout.root().join(out);
        let mut machine = Machine::real().var("OUT_DIR", &out).var("DEBUG", debug.to_string());
        machine = machine.var("CC", compiler).var("RUSTC_WRAPPER", &self.program);
        let machine = self.variables.iter().fold(machine, |machine, (name, value)| machine.var(name, value));
        let manifest = Manifest::read(checkout.root().join("kernels.toml")).unwrap();
        manifest.plan(&machine).unwrap().execute(&machine).unwrap();
        let mut archives: Vec<_> =
            fs::read_dir(out.join("archives")).unwrap().map(|file| file.unwrap().path()).collect();
        archives.sort();
        archives.iter().map(|path| fs::read(path).unwrap()).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // At worst it stops when it has been idle.
        let _ = self.command("--stop-server").output();
    }
}

fn checkout() -> Downstream {
    let made = Downstream::new("cached");
    made.file("kernels.toml", MANIFEST).file("src/main.rs", MAIN).file("c/step.h", "#define STEP 3\n");
    made.file("c/scale.c", SCALE).file("c/offset.c", "#include \"step.h\"\nint offset(int x) { return x + STEP; }\n");
    made
}

#[test]
#[ignore = "needs sccache and clang"]
fn a_second_checkout_hits_for_a_kernel_and_a_library() {
    for server in Server::each() {
        for (compiler, debug) in [("gcc", false), ("gcc", true), ("clang-19", false), ("clang-19", true)] {
            let case = format!("{}, {compiler}, debug = {debug}", server.program.display());
            let (first, second) = (checkout(), checkout());
            let archives = server.build(&first, "target/out", compiler, debug);
            assert_eq!(server.counts(), [0, 2], "{case}");
            let folder = first.root().parent().unwrap().to_string_lossy();
            assert!(
                !String::from_utf8_lossy(&archives.concat()).contains(&*folder),
                "{case}: objects name the checkout"
            );

            // Without debug information, the place of the target folder does not matter either.
            let out = if debug { "target/out" } else { "elsewhere" };
            assert!(server.build(&second, out, compiler, debug) == archives, "{case}");
            assert_eq!(server.counts(), [2, 0], "{case}");
            server.build(&second, out, compiler, debug);
            assert_eq!(server.counts(), [0, 0], "{case}: our own cache comes first");

            second.file("c/scale.c", format!("\n\n{SCALE}"));
            let moved = server.build(&second, out, compiler, debug);
            assert_eq!(moved != archives, debug, "{case}: debug information follows the lines");
            server.counts();
        }
    }
}

#[test]
#[ignore = "needs sccache"]
fn what_came_from_the_cache_runs_and_follows_its_headers() {
    let server = Server::start(installed("sccache").join("bin/sccache"));
    let build = |checkout: &Downstream| {
        let mut cargo = checkout.command(&["build", "--config=profile.dev.package.cached.debug=true"]);
        run(cargo.env("CC", format!("{} cc", server.program.display())).envs(server.variables.clone()))
    };
    let result = |checkout: &Downstream| {
        build(checkout).succeeds();
        (run(&mut Downstream::outside_cargo(checkout.binary())).succeeds().stdout, server.counts())
    };
    let checkouts = [checkout(), checkout()];
    for (checkout, counts) in checkouts.iter().zip([[0, 2], [2, 0]]) {
        checkout.cargo(&["clean", "--package=cached"]).succeeds();
        assert_eq!(result(checkout), ("33".to_owned(), counts));
    }
    let second = &checkouts[1];
    second.file("c/step.h", "#define STEP 4\n");
    assert_eq!(result(second), ("44".to_owned(), [0, 2]));
    second.file("kernels.toml", MANIFEST.replace("x: i32", "x: f32"));
    build(second).fails().says("conflicting types");
}
