//! Each row of the ISA table, planned for each kind of target.

use kernwright_tests::Project;

const ROWS: &str = "portable sse2 sse41 avx2 avxvnni avx512 avx512vnni neon dotprod i8mm sve rvv simd128 hvx";

fn every_row() -> Project {
    let rows: String = ROWS.split(' ').map(|row| format!("{row} = 'k.c'\n")).collect();
    let float = "[kernel.float]\nsignature = 'fn()'\nportable = 'k.c'\nhvx = { source = 'k.c', min_arch = 68 }\n";
    Project::new(&[("kernels.toml", &format!("[kernel.k]\nsignature = 'fn()'\n{rows}{float}")), ("k.c", "")])
}

#[test]
fn each_target_gets_its_rows_and_their_flags() {
    let project = every_row();
    let on = |target: &str| project.fixture().target(target);
    let with_flags = |target: &str, flags: &str| on(target).var("CARGO_ENCODED_RUSTFLAGS", flags.replace(' ', "\x1f"));
    let hvx = "-C target-feature=+hvx,+hvx-length128b -Ctarget-cpu=hexagonv";
    let machines = [
        on("x86_64-unknown-linux-gnu").var("CFLAGS", "-march=native -Os -mno-avx").rejects_flag("-mavxvnni"),
        on("x86_64-pc-windows-msvc"),
        on("aarch64-unknown-linux-gnu"),
        on("aarch64-unknown-linux-musl").var("CC", "zig cc").rejects_flag("-march=armv8.2-a+sve"),
        on("armv7-unknown-linux-gnueabihf"),
        on("thumbv7em-none-eabihf").var("CFLAGS", "-mcpu=cortex-m4"),
        on("riscv64gc-unknown-linux-gnu"),
        on("wasm32-wasip1"),
        with_flags("wasm32-wasip1", "-Ctarget-feature=+simd128"),
        with_flags("hexagon-unknown-linux-musl", &format!("{hvx}66")),
        with_flags("hexagon-unknown-linux-musl", &format!("{hvx}73")),
    ];
    let mut text = String::new();
    for machine in machines {
        let plan = project.manifest().unwrap().plan(&machine).unwrap().to_string();
        text.extend(
            plan.split_inclusive('\n').filter(|line| !line.contains("this architecture") && *line != "    k.c\n"),
        );
        text.push('\n');
    }
    insta::assert_snapshot!(text);
}

#[test]
fn a_library_row_and_its_cfg_are_dropped_together() {
    let manifest = "[library.l]\nportable = 'a.c'\nsve = 'b.c'\ndotprod = 'c.cpp'\navx2 = 'b.c'\nwhole_archive = true";
    let project = Project::new(&[("kernels.toml", manifest), ("a.c", ""), ("b.c", ""), ("c.cpp", "")]);
    let machine = project.fixture().target("aarch64-unknown-linux-gnu");
    let machine = machine.rejects_flag("-march=armv8.2-a+sve").rejects_flag("-mcpu=generic+sve+fullfp16");
    insta::assert_snapshot!(project.manifest().unwrap().plan(&machine).unwrap());
}

#[test]
fn the_compilation_database_is_json_that_a_compiler_accepts() {
    let manifest = "[library.l]\nportable = 'a b.c'\ndefines = { TEXT = '\"a\\\\\tb\"' }";
    let project = Project::new(&[("kernels.toml", manifest), ("a b.c", "const char *text = TEXT;")]);
    project.build().unwrap();
    let database = std::fs::read(project.path("out/compile_commands.json")).unwrap();
    let database: serde_json::Value = serde_json::from_slice(&database).unwrap();
    let words: Vec<_> =
        database[0]["arguments"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    assert_eq!(database[0]["file"], "a b.c");
    let mut compile = std::process::Command::new(words[0]);
    kernwright_tests::run(compile.args(&words[1..]).current_dir(database[0]["directory"].as_str().unwrap())).succeeds();
}
