/// llama-cpp-sys-2's use of CMake, with its settings, but only as far as ggml's CPU backend.
fn main() {
    let mut cmake = cmake::Config::new("llama.cpp");
    for part in ["TESTS", "EXAMPLES", "SERVER", "TOOLS", "APP", "COMMON"] {
        cmake.define(format!("LLAMA_BUILD_{part}"), "OFF");
    }
    for option in ["LLAMA_CURL", "GGML_NATIVE", "GGML_OPENMP", "GGML_CCACHE", "BUILD_SHARED_LIBS"] {
        cmake.define(option, "OFF");
    }
    let has_debug_information = std::env::var("DEBUG").as_deref() == Ok("true");
    cmake.profile(if has_debug_information { "RelWithDebInfo" } else { "Release" });
    let built = cmake.always_configure(false).build_target("ggml-cpu").build();
    println!("cargo:rustc-link-search={}/build/ggml/src", built.display());
    for library in ["static=ggml-cpu", "static=ggml-base", "stdc++"] {
        println!("cargo:rustc-link-lib={library}");
    }
}
