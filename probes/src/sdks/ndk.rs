//! The Android NDK.

use crate::machine::Toolchain;
use crate::search::{Install, names};
use crate::version::numbered;
use crate::{Description, Machine, Sdk, Version};

pub(crate) fn describe() -> Description {
    let mut ndk = Description::new("ndk");
    ndk.title = "Android NDK".into();
    ndk.variables = names(&["ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK_PATH", "ANDROID_NDK", "NDK_HOME"]);
    ndk.libraries = names(&["log", "android", "c++_shared", "EGL", "GLESv3", "vulkan", "neuralnetworks", "z"]);
    ndk.tools = names(&["ndk-build", "clang", "clang++", "llvm-ar", "llvm-ranlib", "llvm-strip"]);
    ndk.places = vec![
        names(&[
            "$ANDROID_HOME/ndk/*",
            "$ANDROID_SDK_ROOT/ndk/*",
            "$ANDROID_SDK_HOME/ndk/*",
            "$ANDROID_HOME/ndk-bundle",
        ]),
        names(&[
            "$HOME/Android/Sdk/ndk/*",
            "$HOME/Library/Android/sdk/ndk/*",
            "$LOCALAPPDATA/Android/Sdk/ndk/*",
            "/usr/lib/android-sdk/ndk/*",
            "/opt/android-sdk/ndk/*",
            "/opt/android-ndk*",
        ]),
    ];
    ndk.remedy = Some("install it with Android's sdkmanager".into());
    ndk.layout.root_of = |_, program| crate::machine::resolved(program).parent().unwrap_or(program).to_owned();
    ndk.layout.arrange = arrange;
    ndk
}

fn arrange(install: &mut Install) {
    let (machine, root, target) = (install.machine, install.root(), install.target());
    install.has_optional_libraries = true;
    install.sdk.is_toolchains = true;
    install.version_in("source.properties", "Pkg.Revision");
    // Apple's Arm computers use the folder that is named for x86-64.
    let host = machine.host_platform().os.replace("macos", "darwin");
    let toolchains = machine.matching(&root, "toolchains/llvm/prebuilt/*");
    let own = machine.matching(&root, &format!("toolchains/llvm/prebuilt/{host}-*")).pop();
    // Another host's NDK still has the target's headers and libraries.
    let Some(toolchain) = own.as_ref().or(toolchains.last().filter(|_| install.wanted.tools.is_empty())) else {
        return install.fault(&format!("toolchains/llvm/prebuilt/{host}-x86_64"), "not found");
    };
    if own.is_none() {
        install.sdk.warnings.push(format!("this NDK's tools do not run on {}", machine.host_platform().triple));
    }
    install.found(toolchain, "found");
    install.fallback_version = install.root_version();
    install.tool_dirs = vec![toolchain.join("bin"), root];
    let sysroot = toolchain.join("sysroot");
    install.fact("sysroot", &install.sdk.relative(&sysroot));
    install.add_include_dir(sysroot.join("usr/include"));
    if target.os == "android" {
        let triple =
            format!("{}-linux-android{}", if target.arch == "x86" { "i686" } else { &target.arch }, target.abi);
        install.add_include_dir(sysroot.join("usr/include").join(&triple));
        add_level(install, &sysroot.join("usr/lib").join(&triple), &triple.replace("arm-", "armv7a-"));
    }
    install.sdk.system_include_dirs = install.sdk.include_dirs.clone();
}

/// Chooses the API level: the nearest at or below the one asked for, or else the lowest that the NDK has.
fn add_level(install: &mut Install, libraries: &std::path::Path, clang_triple: &str) {
    let machine = install.machine;
    let levels = numbered(&machine.list(libraries), "");
    let named = machine.first_env(&names(&["ANDROID_PLATFORM", "ANDROID_API", "CARGO_NDK_ANDROID_PLATFORM"]));
    let lowest = levels.first().copied().unwrap_or(21);
    let asked =
        named.as_ref().map_or(Some(lowest), |(_, value)| Version::find_in(value).map(|level| level.number(0) as u32));
    let Some(api) = asked.filter(|&api| api >= lowest) else {
        let (variable, value) = named.unwrap_or_default();
        install.is_misnamed = true;
        return install.fault(&variable, &format!("is `{value}`, but the lowest API level is {lowest}"));
    };
    install.fact("api", &api.to_string());
    install.fact("clang_target", &format!("{clang_triple}{api}"));
    if let Some(level) = levels.iter().rfind(|&&level| level <= api) {
        let stubs = libraries.join(level.to_string());
        let files = machine.list(&stubs);
        install.drivers =
            files.iter().filter_map(|file| Some(file.strip_prefix("lib")?.strip_suffix(".so")?.into())).collect();
        install.add_library_dir(stubs);
    }
    install.add_library_dir(libraries.to_owned());
}

/// Makes the NDK's clang and `llvm-ar` the machine's compilers and archiver, wherever `CC`, `CXX` and `AR` name none. It
/// does nothing unless the target is Android, and the NDK has tools that run here.
pub fn use_tools(machine: &Machine, ndk: &Sdk) {
    let (Some(clang), Some(clang_target)) = (ndk.tool("clang"), ndk.facts.get("clang_target")) else { return };
    let beside = |name: &str| ndk.tool(name).map_or_else(|| clang.with_file_name(name), Into::into);
    let (cxx, archiver) = (beside("clang++"), beside("llvm-ar"));
    machine.use_toolchain(Toolchain { c: clang.to_owned(), cxx, archiver, clang_target: clang_target.clone() });
}
