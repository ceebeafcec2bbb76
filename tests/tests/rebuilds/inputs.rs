//! Everything that goes into an object is one of its inputs.

use std::fs;

use kernwright::Machine;
use kernwright_tests::{Project, archives, holds, write_script};

use crate::support::{LIBRARY, NOTHING, clean, compiled, files_below, point, record};

/// Builds, makes `change`, and builds again. The result must be new, and that of a clean build.
#[track_caller]
fn follows(project: &Project, machine: &dyn Fn() -> Machine, change: &dyn Fn()) {
    project.build_on(&machine()).unwrap();
    let before = archives(&project.path("out"));
    change();
    project.build_on(&machine()).unwrap();
    let after = archives(&project.path("out"));
    assert!(after != before, "the object is stale:\n{}", record(&project.path("out")));
    assert!(after == clean(project, machine()), "a clean build differs");
}

#[track_caller]
fn follows_file(project: &Project, machine: &dyn Fn() -> Machine, path: &str, text: &str) {
    follows(project, machine, &|| project.write(path, text));
}

#[test]
fn only_what_changed_is_compiled_and_the_record_says_why() {
    let includes = |name| format!("#include \"h.h\"\nint {name} = H;\n");
    let project = Project::new(&[LIBRARY, ("c/h.h", "#define H 1"), ("c/a.c", &includes("a")), ("c/c.c", "int c;")]);
    project.write("c/b.c", includes("b"));
    let build = || compiled(&project, &project.machine());
    assert_eq!(build().len(), 3);
    project.write("c/c.c", "int c;");
    project.write("c/unrelated.h", "");
    assert_eq!(build(), NOTHING);
    project.write("c/h.h", "#define H 2");
    assert_eq!(build(), ["c/a.c", "c/b.c"]);
    let says = ["2 compiled, 1 reused, 0 dropped", "c/a.c [portable]: c/h.h changed", "c/c.c [portable]: unchanged"];
    holds(&record(&project.path("out")), &says);
    project.write("c/h.h", "#define H 1");
    assert_eq!(build(), NOTHING);
}

fn embedded_files_are_followed(compiler: &str, is_kept: bool) {
    let by_c = r#"#define EMBED(file) __asm__(".pushsection .rodata\n.incbin \"" file "\"\n.popsection")
EMBED("data/1");"#;
    let project = Project::new(&[
        ("kernels.toml", "[library.l]\nportable = ['c/c.c', 'c/*.S']"),
        ("c/c.c", by_c),
        ("c/define.S", "#define TABLE \"data/2\"\n.data\n.incbin TABLE\n"),
        ("c/gas.S", ".macro embed file\n.incbin \"\\file\"\n.endm\n.data\nembed \"data/3\"\n"),
        ("c/plain.S", ".data\n.include \"data/inner.s\"\n"),
        ("data/inner.s", ".incbin \"data/4\"\n"),
    ]);
    let (names, machine) = (["data/1", "data/2", "data/3", "data/4"], || project.machine().var("CC", compiler));
    names.iter().for_each(|name| project.write(name, "old"));
    for name in names {
        follows_file(&project, &machine, name, "new");
    }
    let again = if is_kept { &[][..] } else { &["c/c.c", "c/define.S", "c/gas.S"] };
    assert_eq!(compiled(&project, &machine()), again);
    let triggers = format!("{:?}", project.build_on(&machine()).unwrap());
    holds(&triggers, &names);
}

#[test]
#[cfg(target_os = "linux")]
fn files_that_gnus_assembler_takes_in_are_inputs() {
    embedded_files_are_followed("gcc", true);
}

#[test]
#[ignore = "needs clang"]
fn what_clangs_assembler_may_take_in_is_never_kept() {
    embedded_files_are_followed("clang-19", false);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs nasm"]
fn files_that_nasm_includes_are_inputs() {
    let sources = [
        ("'a/a.asm'", "%include \"config.asm\"", true),
        ("{ source = 'a/a.asm', flags = ['-Pconfig.asm'] }", "", true),
        ("{ source = 'a/a.asm', flags = ['--include', 'config.asm'] }", "", true),
        ("'a/a.asm'", "%define FILE \"config.asm\"\n%include FILE", true),
        // NASM cannot list the files of this one.
        ("'a/a.asm'", "%define FILE \"config.asm\"\nx: nop\ny:\n%if y - x\n%include FILE\n%endif", false),
    ];
    for (entry, start, is_kept) in sources {
        let project = Project::new(&[
            ("kernels.toml", &format!("[library.l]\ninclude = ['a']\nportable = [{entry}]")),
            ("a/a.asm", &format!("{start}\nmov eax, VALUE\n")),
            ("a/config.asm", "%include \"value.asm\"\n"),
            ("a/value.asm", "%define VALUE 1\n"),
        ]);
        follows_file(&project, &|| project.machine(), "a/value.asm", "%define VALUE 2\n");
        assert_eq!(compiled(&project, &project.machine()).is_empty(), is_kept, "{start}");
    }
}

#[test]
fn a_file_that_the_command_names_is_an_input() {
    let project = Project::new(&[LIBRARY, ("c/a.c", "int a = A;"), ("outer", "@inner"), ("inner", "-DA=1")]);
    let machine = || project.machine().var("CFLAGS", "@outer");
    follows_file(&project, &machine, "inner", "-DA=2");
    assert_eq!(compiled(&project, &machine()), NOTHING);
}

#[test]
fn a_header_that_was_only_looked_for_is_an_input() {
    for test in ["__has_include(\"new/h.h\")", "HAS(\"new/h.h\")", "HAS(NAME)"] {
        let macros = "#define HAS(x) __has_include(x)\n#define NAME \"new/h.h\"";
        let source = format!("{macros}\n#if {test}\nint a = 1;\n#else\nint a = 2;\n#endif\n");
        let project = Project::new(&[LIBRARY, ("c/a.c", &source)]);
        follows_file(&project, &|| project.machine(), "c/new/h.h", "");
        follows(&project, &|| project.machine(), &|| fs::remove_file(project.path("c/new/h.h")).unwrap());
    }
}

#[test]
fn a_link_to_a_system_folder_is_followed() {
    for (variable, start) in [("C_INCLUDE_PATH", ""), ("CFLAGS", "-isystem ")] {
        let files =
            [LIBRARY, ("c/a.c", "#include <v.h>\nint a = V;"), ("v/1/v.h", "#define V 1"), ("v/2/v.h", "#define V 2")];
        let project = Project::named("links", &files);
        point(&project.path("v/current"), "1");
        let machine = || project.machine().var(variable, format!("{start}{}", project.path("v/current").display()));
        follows(&project, &machine, &|| point(&project.path("v/current"), "2"));
    }
}

#[test]
fn a_change_behind_a_script_is_a_new_compiler() {
    let project = Project::new(&[LIBRARY, ("c/a.c", "int a = A;"), ("flags", "-DA=1")]);
    write_script(&project.path("cc.sh"), "exec cc $(cat \"$(dirname \"$0\")/flags\") \"$@\"");
    follows_file(&project, &|| project.machine().var("CC", project.path("cc.sh")), "flags", "-DA=2");
}

#[test]
fn a_new_release_behind_a_script_is_asked_each_check_again() {
    let manifest = "[library.l]\nportable = 'c/a.c'\nchecks = { NEW = { code = 'int x[RELEASE - 2];' } }";
    let source = "#ifdef NEW\nint a;\n#endif\nint b;";
    let project = Project::new(&[("kernels.toml", manifest), ("c/a.c", source), ("release", "1")]);
    let release = "release=$(cat \"$(dirname \"$0\")/release\")";
    let script = format!("{release}\n[ \"$1\" = --version ] && exec echo $release\nexec cc -DRELEASE=$release \"$@\"");
    write_script(&project.path("cc.sh"), &script);
    follows_file(&project, &|| project.machine().var("CC", project.path("cc.sh")), "release", "3");
}

#[test]
fn a_header_that_a_build_script_writes_is_an_input() {
    let manifest = "[library.l]\ninclude = ['{OUT_DIR}']\nportable = 'c/a.c'";
    let source = "#include \"cache_sizes.h\"\nint a = L1;";
    let project = Project::new(&[("kernels.toml", manifest), ("c/a.c", source)]);
    for (size, compiles) in [(32, 1), (48, 1), (48, 0), (32, 0)] {
        project.write("out/cache_sizes.h", format!("#define L1 {size}"));
        assert_eq!(compiled(&project, &project.machine()).len(), compiles);
    }
}

#[test]
fn what_changes_under_the_compiler_is_compiled_again() {
    let changes = ["echo 'int late = 1;' >> c/a.c", "echo '#define H 2' > first/h.h", "ln -sfn 2 second"];
    for change in changes {
        let manifest = "[library.l]\ninclude = ['first', 'second']\nportable = 'c/a.c'";
        let project = Project::new(&[("kernels.toml", manifest), ("c/a.c", "#include <h.h>\nint a = H;\n")]);
        for (path, text) in [("first/readme", ""), ("1/h.h", "#define H 1"), ("2/h.h", "#define H 2")] {
            project.write(path, text);
        }
        point(&project.path("second"), "1");
        let once =
            format!("cc \"$@\" || exit\ncase \"$*\" in *c/a.c) mkdir done 2>/dev/null && {change};; esac\nexit 0");
        write_script(&project.path("cc.sh"), &once);
        let machine = || project.machine().var("CC", project.path("cc.sh"));
        follows(&project, &machine, &|| {});
        assert_eq!(compiled(&project, &machine()), NOTHING, "{change}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn files_beside_an_object_stay() {
    for (flags, extension) in [("-g -gsplit-dwarf", "dwo"), ("-ftest-coverage", "gcno"), ("-fstack-usage", "su")] {
        let project = Project::new(&[LIBRARY, ("c/a.c", "int a(void) { return 1; }")]);
        for _ in 0..2 {
            assert_eq!(compiled(&project, &project.machine().var("CFLAGS", flags)), ["c/a.c"]);
            assert!(project.path(&format!("out/objects/kernwright/a-portable.{extension}")).is_file(), "{flags}");
        }
    }
}

#[test]
fn a_source_that_tells_the_time_is_kept_only_if_that_is_fixed() {
    let project = Project::new(&[LIBRARY, ("c/a.c", "const char *a = __TIME__;")]);
    for (epoch, compiles) in [("", 1), ("", 1), ("1", 1), ("1", 0)] {
        assert_eq!(compiled(&project, &project.machine().var("SOURCE_DATE_EPOCH", epoch)).len(), compiles);
    }
}

#[test]
fn the_cache_stops_growing() {
    let project = Project::new(&[LIBRARY]);
    for value in 0..80 {
        project.write("c/c.c", format!("int c = {value};"));
        project.build().unwrap();
    }
    assert!(files_below(&project.path("out/cache")).len() < 72);
}
