//! Dependents, prebuilt objects, assemblers and committed bindings.

use std::process::Command;

use kernwright::Directive;
use kernwright_tests::{Downstream, Project, copy_folder, holds, repository, run};

use crate::{answering, plan};

#[test]
fn dependents_are_told_where_the_headers_are() {
    let manifest = "[sdk.z]\nfeature = 'system'\nvariables = ['Z_HOME']\nheaders = ['z.h']\n\
        [library.z]\nwhen = 'cfg(not(has_z))'\nportable = 'c/z.c'\ninclude = 'c/include'\n";
    let project =
        Project::new(&[("c/z.c", "int z;"), ("c/include/z.h", ""), ("usr/include/z.h", ""), ("c/v.in", "@V@")]);
    let told = |more: &str, machine: kernwright::Machine| {
        project.write("kernels.toml", format!("{manifest}{more}"));
        let directives = project.build_on(&machine.var("CARGO_MANIFEST_LINKS", "z")).unwrap();
        ["include", "root"].map(|wanted| {
            let value = directives.iter().find_map(|directive| match directive {
                Directive::Metadata(key, value) if key == wanted => Some(value),
                _ => None,
            });
            std::path::PathBuf::from(value.unwrap())
        })
    };
    assert_eq!(told("", project.machine()), [project.path("c/include"), project.path("c")]);
    let system = project.machine().feature("system").var("Z_HOME", project.path("usr"));
    assert_eq!(told("", system), [project.path("usr/include"), project.path("usr")]);
    let public = "public_headers = ['c/include/*.h', 'z/v.h']\ntemplates.'z/v.h' = 'c/v.in'\nvalues.V = 7";
    assert_eq!(told(public, project.machine()), [project.path("out/include"), project.path("out")]);
    assert!(project.path("out/include/z.h").exists());
    assert_eq!(std::fs::read_to_string(project.path("out/include/z/v.h")).unwrap(), "7\n");
}

#[test]
fn a_dependencys_list_of_folders_is_split() {
    let manifest = "[library.l]\nportable = 'a.c'\ninclude = '{DEP_Z_INCLUDE}'";
    let project = Project::new(&[
        ("kernels.toml", manifest),
        ("a.c", "#include <a.h>\n#include <b.h>\n"),
        ("a/a.h", ""),
        ("b/b.h", ""),
    ]);
    let list = std::env::join_paths([project.path("a"), project.path("b")]).unwrap();
    project.build_on(&project.machine().var("DEP_Z_INCLUDE", list)).unwrap();
}

#[test]
fn a_prebuilt_object_is_linked_and_watched() {
    let user = answering("prebuilt", "[library.l]\nportable = ['c/a.c', 'c/ready.o']");
    user.file("c/a.c", "int ready(void);\nint answer(void) { return ready(); }");
    for number in [42, 43] {
        user.file("ready.c", format!("int ready(void) {{ return {number}; }}"));
        run(Command::new("cc").args(["-fPIC", "-c", "ready.c", "-o", "c/ready.o"]).current_dir(user.root())).succeeds();
        user.cargo(&["run"]).succeeds().says(&format!("<{number}>"));
    }
    user.file("c/ready.o", "no object").cargo(&["build"]).fails().says("c/ready.o");
}

#[test]
#[ignore = "needs NASM, Yasm and LLVM"]
#[cfg(target_arch = "x86_64")]
fn a_source_names_its_assembler() {
    let code = "%include \"n.inc\"\nsection .text\nglobal answer\nanswer: mov eax, N\nret\n";
    let user =
        answering("by_yasm", "[library.l]\ninclude = 'c'\nportable = { source = 'c/a.asm', assembler = 'yasm' }");
    user.file("c/a.asm", code).file("c/n.inc", "%define N 42\n").cargo(&["run"]).succeeds().says("<42>");
    user.file("c/n.inc", "%define N 43\n").cargo(&["run"]).succeeds().says("<43>");

    let manifest = "[library.l]\nassembler = 'nasm'\nportable = ['a.asm', 'b.c']";
    let project =
        Project::new(&[("kernels.toml", manifest), ("a.asm", code), ("n.inc", "%define N 1"), ("b.c", "int b;")]);
    let machine = project.machine().target("x86_64-pc-windows-msvc").var("CC", "clang-19").var("AR", "llvm-lib-19");
    holds(&plan(&project, &machine), &["nasm -fwin64"]);
    project.build_on(&machine).unwrap();
}

#[test]
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
fn the_compiler_refuses_committed_layouts_that_no_longer_hold() {
    let project = Project::new(&[]);
    copy_folder(&repository().join("tests/stored/0.1.0/codec"), project.root());
    project.build().unwrap();
    for (flags, name) in
        [("-Dfloat=__float128", "codec_options"), ("-fshort-enums", "codec_mode"), ("-fpack-struct", "codec_block")]
    {
        let error = project.build_on(&project.machine().var("CFLAGS", flags)).unwrap_err();
        holds(&error.to_string(), &["ffi.x86_64-unknown-linux-gnu.rs", "lays out", name]);
    }
}

#[test]
#[ignore = "needs libclang"]
fn bindings_have_comments_that_are_no_doctests_and_enums_on_request() {
    let user = Downstream::new("commented");
    user.cargo_toml("[build-dependencies]\nkernwright = { path = '$REPO/build-support', features = ['bindgen'] }\n");
    let header = "/** A mode.\n *\n *     not(rust);\n *\n * ```\n * nor this\n * ```\n *\n * -      or this\n */\n\
                  typedef enum { FAST, SMALL } mode;\n";
    let library = user.read("src/lib.rs")
        + "pub use ffi::*;\npub fn all(it: mode) -> u8 { match it { mode::FAST => 1, mode::SMALL => 2 } }";
    user.file("c/a.h", header).file("src/lib.rs", library);
    user.file("kernels.toml", "[bindings.ffi]\nheaders = 'c/a.h'\nenums = 'rust'");
    user.cargo(&["test", "--doc"]).succeeds().says("running 0 tests");
    user.cargo(&["doc", "--no-deps"]).succeeds().never_says("warning");
    let page = std::fs::read_to_string(Downstream::target_dir().join("doc/commented/enum.mode.html")).unwrap();
    holds(&page, &["A mode.", "nor this"]);
}
