//! A new value for a macro compiles only the sources that use it.

use kernwright::Machine;
use kernwright_tests::{Project, archives, holds, write_script};

use crate::support::{clean, compiled, record};

const MANIFEST: &str = "
include = 'c'
[library.l]
portable = ['c/*.c', 'c/*.cpp']
[kernel.k]
signature = 'fn() -> i32'
portable = 'k/unused.c'
";
const USERS: [(&str, &str); 6] = [
    ("c/direct.c", "int direct = SIZE;\nint after;"),
    ("c/indirect.cpp", "int indirect = TWICE;"),
    ("c/last_word.c", "#undef END\n#define END int last = SIZE;\nEND"),
    ("c/pasted.c", "#define JOIN(a, b) a##b\nint pasted = JOIN(SI, ZE);"),
    ("c/tested.c", "#if SIZE > 5\nint large;\n#endif\nint tested;"),
    ("c/undone.c", "int undone = SIZE;\n#undef SIZE"),
];
const OTHERS: [(&str, &str); 3] = [
    ("c/other.c", "#include <stdio.h>\nstruct after other; int SIZE_OF, MY_SIZE;"),
    ("c/other.cpp", "int other_cxx = inlined();"),
    ("k/unused.c", "int k(void) { return inlined(); }"),
];

fn header(size: &str) -> String {
    let after = "struct after { int field; };\nstatic inline int inlined(void) { return __LINE__; }\n";
    format!("#define SIZE {size} /* bytes */\r\n#define TWICE (2 * SIZE)\n{after}")
}

fn project(sources: &[(&str, &str)]) -> Project {
    let project = Project::new(&[("kernels.toml", MANIFEST), ("c/shared.h", &header("4"))]);
    for (path, text) in sources.iter().chain(&OTHERS) {
        project.write(path, format!("#include \"shared.h\"\n{text}"));
    }
    project
}

fn dev(project: &Project) -> Machine {
    project.machine().var("PROFILE", "debug").var("DEBUG", "true").var("OPT_LEVEL", "0")
}

/// What an edit of the header compiles. The result must be that of a clean build.
fn after_edit(project: &Project, machine: &dyn Fn() -> Machine, text: &str) -> Vec<String> {
    project.build_on(&machine()).unwrap();
    project.write("c/shared.h", text);
    let sources = compiled(project, &machine());
    assert!(archives(&machine().out_dir()) == clean(project, machine()), "{text}");
    sources
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs gcc")]
fn only_the_users_of_a_macro_are_compiled() {
    for users in USERS.chunks(3) {
        let project = project(users);
        let machine = || dev(&project).var("CC", "gcc").var("CXX", "g++");
        let names: Vec<&str> = users.iter().map(|(path, _)| *path).collect();
        assert_eq!(after_edit(&project, &machine, &header("(1 << 10)")), names);
        holds(&record(&machine().out_dir()), &["c/other.c [portable]: it does not use SIZE"]);
        assert_eq!(after_edit(&project, &machine, &header("7")), names);
        assert!(after_edit(&project, &machine, &header("4")).is_empty());
    }
}

#[test]
fn a_line_that_moves_compiles_every_source() {
    let project = project(&[]);
    assert_eq!(after_edit(&project, &|| dev(&project), &header("\\\n4")).len(), OTHERS.len());
}

#[test]
fn an_object_that_holds_unused_macros_is_compiled() {
    let project = project(&[]);
    write_script(&project.path("cc.sh"), "exec cc \"$@\" -g3");
    let machine = || dev(&project).var("CC", project.path("cc.sh")).var("CXXFLAGS", "-g3");
    assert_eq!(after_edit(&project, &machine, &header("5")).len(), OTHERS.len());
}

#[test]
fn a_header_that_is_also_embedded_counts_whole() {
    let project = project(&[("c/bytes.c", r#"__asm__(".data\n.incbin \"c/shared.h\"\n.text");"#)]);
    assert!(after_edit(&project, &|| dev(&project), &header("5")).contains(&"c/bytes.c".to_owned()));
}

#[test]
fn a_value_that_a_clean_build_refuses_is_refused() {
    let project = project(&[]);
    project.build_on(&dev(&project)).unwrap();
    project.write("c/shared.h", header("## 4"));
    holds(&project.build_on(&dev(&project)).unwrap_err().to_string(), &["does not compile"]);
}
