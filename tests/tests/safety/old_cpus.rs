//! No ISA's code runs on a CPU that lacks it: not through a constructor, a table or an inline function.

use kernwright_tests::{Project, holds, run};

use crate::{build_with, output_on, program};

/// Each of its functions needs AVX when built for it, and says which ISA it was built for.
const SHARED: &str = r#"
#include <cstdio>
#include <variant>
#ifdef __AVX2__
#define LEVEL() ([] { asm volatile("vpxor %%ymm0, %%ymm0, %%ymm0" ::: "xmm0"); return 2; }())
#else
#define LEVEL() 1
#endif
template <int K> __attribute__((noinline)) int scaled() { return K * LEVEL(); }
inline int by_table(int index) {
    static constexpr int (*table[])() = {scaled<0>, scaled<1>};
    return table[index]();
}
inline int by_visit(int index) {
    std::variant<int, float> one = 1, other = 1;
    if (index) other = 1.0f;
    return std::visit([](auto, auto) { return LEVEL(); }, one, other);
}
struct Shape { virtual int level() const = 0; };
template <int K> struct Square : Shape { int level() const override { return LEVEL(); } };
template <int K> const Shape &instance() { static Square<K> shape; return shape; }
extern "C" inline __attribute__((noinline)) int plain_inline() { return LEVEL(); }
static inline int all_levels(int index) {
    const Shape &shape = index ? instance<1>() : instance<0>();
    return by_table(index) * 1000 + by_visit(index) * 100 + shape.level() * 10 + plain_inline();
}
"#;

#[test]
#[ignore = "needs QEMU and clang"]
fn a_kernel_with_constructors_tables_and_virtual_functions_runs_on_nehalem() {
    let manifest = "standard = 'c++17'\n[kernel.levels]\nsignature = 'fn(index: i32) -> i32'\n\
                    portable = 'c/k.cpp'\navx2 = 'c/k.cpp'\navx512 = 'c/k.cpp'";
    let code = "fn main() { println!(\"main\"); println!(\"{} {}\", levels(1), levels(1)); }";
    let user = program("nehalem_kernel", manifest, code);
    let source = r#"
        #include "shared.h"
        struct Loud {
            const char *name;
            Loud(const char *name) : name(name) { printf("%s %d\n", name, LEVEL()); fflush(stdout); }
            ~Loud() { printf("~%s %d\n", name, LEVEL()); }
        };
        static Loud late("late");
        static Loud early __attribute__((init_priority(200))) ("early");
        __attribute__((destructor)) static void last() { printf("last %d\n", LEVEL()); }
        extern "C" int levels(int index) { return all_levels(index); }"#;
    user.file("c/shared.h", SHARED).file("c/k.cpp", source);
    let expected = "main\nearly L\nlate L\nLLLL LLLL\n~late L\n~early L\nlast L\n";
    for (compiler, linker) in [("g++", "lld"), ("g++", "bfd"), ("clang++-19", "bfd"), ("clang++-19", "lld")] {
        run(build_with(&user, linker).env("CXX", compiler)).succeeds().never_says("warning");
        assert_eq!(output_on(&user, "Nehalem"), expected.replace('L', "1"), "{compiler} {linker}");
        assert_eq!(output_on(&user, "Haswell"), expected.replace('L', "2"), "{compiler} {linker}");
    }
}

#[test]
#[ignore = "needs QEMU, clang and mold"]
fn rows_keep_their_code_and_share_their_variables_across_libraries() {
    let manifest = "standard = 'c++17'\n[library.fast]\navx2 = 'c/fast.cpp'\n[library.plain]\nportable = 'c/plain.cpp'";
    let code = r#"
        unsafe extern "C" { fn fast(index: i32) -> i32; fn plain(index: i32) -> i32; }
        fn main() {
            let has_avx2 = is_x86_feature_detected!("avx2");
            unsafe { println!("{}", if has_avx2 { fast(1) } else { 0 }); println!("{}", plain(1)); }
        }"#;
    let user = program("nehalem_rows", manifest, code);
    let variables =
        "inline int (*hook)() = scaled<3>;\ninline int calls;\ninline int started = (calls += 10, scaled<5>());";
    user.file("c/shared.h", format!("{SHARED}{variables}"));
    let function = |name: &str| {
        format!(
            "#include \"shared.h\"\nstatic int announced = printf(\"{name} starts %d\\n\", LEVEL()) + fflush(stdout);\n\
             extern \"C\" int {name}(int index) {{\n\
             printf(\"%d %d %d \", hook(), ++calls, started > 0); fflush(stdout); return all_levels(index); }}"
        )
    };
    user.file("c/fast.cpp", function("fast")).file("c/plain.cpp", function("plain"));
    for (compiler, linker) in
        [("g++", "lld"), ("g++", "bfd"), ("g++", "mold"), ("clang++-19", "lld"), ("clang++-19", "bfd")]
    {
        run(build_with(&user, linker).env("CXX", compiler)).succeeds().never_says("warning");
        assert_eq!(output_on(&user, "Nehalem"), "plain starts 1\n0\n3 11 1 1111\n", "{compiler} {linker}");
        holds(&output_on(&user, "Haswell"), &["fast starts 2\n", "plain starts 1\n", "3 11 1 2222\n3 12 1 1111\n"]);
    }
}

#[test]
fn a_rows_constructor_needs_the_generated_code() {
    let source =
        "int level;\n__attribute__((constructor)) static void start(void) { level = *(volatile int *)&level + 1; }";
    let project = Project::new(&[("kernels.toml", "[library.l]\navx2 = 'start.c'"), ("start.c", source)]);
    holds(&project.build().unwrap_err().to_string(), &["`start.c` has a constructor", "avx2", "include!"]);
    project.write("src/sys.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));");
    project.build().unwrap();
}

#[test]
fn two_libraries_may_not_define_one_name() {
    let manifest = "[library.a]\nportable = 'a.c'\n[library.b]\nportable = 'b.c'";
    let project = Project::new(&[("kernels.toml", manifest), ("a.c", "int step = 1;"), ("b.c", "int step = 2;")]);
    holds(&project.build().unwrap_err().to_string(), &["`step` is defined twice", "a.c", "b.c"]);
}

#[test]
fn libraries_call_each_other_in_any_order() {
    let manifest = "[library.a]\nportable = ['base.c', 'top.c']\n[library.b]\nportable = 'middle.c'";
    let user = program(
        "any_order",
        manifest,
        "unsafe extern \"C\" { safe fn top() -> i32; }\nfn main() { print!(\"{}\", top()); }",
    );
    user.file("base.c", "int base(void) { return 40; }");
    user.file("middle.c", "int base(void);\nint middle(void) { return base() + 1; }");
    user.file("top.c", "int middle(void);\nint top(void) { return middle() + 1; }");
    run(&mut build_with(&user, "bfd")).succeeds();
    assert_eq!(crate::output(&user, ""), "42");
}
