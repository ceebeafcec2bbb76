//! A program that calls a real library starts through kernwright whenever it does with pkg-config and the plain compiler.

use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright::probes::Binary;
use kernwright_tests::{Project, installed, run};

use crate::support::{GNU_LD, LLD, link, output_of};

/// A package, one of its libraries, a header, and a call that gives no zero.
#[rustfmt::skip]
const LIBRARIES: &[(&str, &str, &str, &str)] = &[
    ("blas", "blas", "cblas.h", "cblas_sasum(1, (float[]){-1}, 1)"),
    ("expat", "expat", "expat.h", "XML_ParserCreate(0)"),
    ("fftw3", "fftw3", "fftw3.h", "fftw_plan_dft_1d(8, fftw_malloc(128), fftw_malloc(128), -1, FFTW_ESTIMATE)"),
    ("fontconfig", "fontconfig", "fontconfig/fontconfig.h", "FcConfigCreate()"),
    ("freetype2", "freetype", "freetype/freetype.h", "!FT_Init_FreeType(&(FT_Library){0})"),
    ("gio-2.0", "gio-2.0", "gio/gio.h", "g_object_ref(g_file_new_for_path(g_strdup(\"/\")))"),
    ("glib-2.0", "glib-2.0", "glib.h", "g_regex_match_simple(\"a+\", \"caat\", 0, 0)"),
    ("gmp", "gmp", "gmp.h", "gmp_snprintf((char[9]){0}, 9, \"%d\", 1)"),
    ("gsl", "gsl", "gsl/gsl_blas.h", "gsl_blas_idamax(gsl_vector_calloc(1)) + 1"),
    ("icu-uc", "icuuc", "unicode/ucnv.h", "ucnv_open(\"utf-8\", &(UErrorCode){0})"),
    ("jansson", "jansson", "jansson.h", "json_loads(\"[]\", 0, 0)"),
    ("libarchive", "archive", "archive.h", "!archive_read_support_filter_all(archive_read_new()) + 1"),
    ("libbrotlidec", "brotlidec", "brotli/decode.h", "BrotliDecoderCreateInstance(0, 0, 0)"),
    ("libbsd", "bsd", "bsd/stdlib.h", "strtonum(\"7\", 0, 9, 0)"),
    ("libcrypto", "crypto", "openssl/evp.h", "EVP_sha256()"),
    ("libcurl", "curl", "curl/curl.h", "curl_version()"),
    ("libedit", "edit", "histedit.h", "history_init()"),
    ("libevent", "event", "event2/event.h", "event_base_new()"),
    ("libffi", "ffi", "ffi.h", "!ffi_prep_cif(&(ffi_cif){0}, FFI_DEFAULT_ABI, 0, &ffi_type_void, 0)"),
    ("libjpeg", "jpeg", "jpeglib.h", "jpeg_std_error(&(struct jpeg_error_mgr){0})"),
    ("liblz4", "lz4", "lz4.h", "LZ4_compressBound(1)"),
    ("liblzma", "lzma", "lzma.h", "lzma_version_number()"),
    ("libpcre2-8", "pcre2-8", "pcre2.h", "pcre2_match_data_create(1, 0)"),
    ("libpng", "png16", "png.h", "png_create_read_struct(PNG_LIBPNG_VER_STRING, 0, 0, 0)"),
    ("libsodium", "sodium", "sodium.h", "sodium_init() >= 0"),
    ("libssl", "ssl", "openssl/ssl.h", "SSL_CTX_new(TLS_method())"),
    ("libtiff-4", "tiff", "tiffio.h", "TIFFIsCODECConfigured(1)"),
    ("libuv", "uv", "uv.h", "uv_default_loop()"),
    ("libwebp", "webp", "webp/encode.h", "WebPGetEncoderVersion()"),
    ("libxml-2.0", "xml2", "libxml/parser.h", "xmlParseMemory(\"<a/>\", 4)"),
    ("libzstd", "zstd", "zstd.h", "ZSTD_createCCtx()"),
    ("ncursesw", "ncursesw", "curses.h", "keyname(65)"),
    ("re2", "re2", "re2/re2.h", "RE2::FullMatch(\"aa\", \"a+\")"),
    ("readline", "readline", "readline/readline.h", "rl_make_keymap()"),
    ("sqlite3", "sqlite3", "sqlite3.h", "!sqlite3_open(\":memory:\", &(sqlite3 *){0})"),
    ("uuid", "uuid", "uuid/uuid.h", "uuid_is_null((uuid_t){0})"),
    ("vorbisenc", "vorbisenc", "vorbis/vorbisenc.h", "vorbis_encode_setup_init(&(vorbis_info){0})"),
    ("yaml-0.1", "yaml", "yaml.h", "yaml_get_version_string()"),
    ("zlib", "z", "zlib.h", "adler32(1, 0, 0)"),
];

struct Case<'a> {
    package: &'a str,
    library: &'a str,
    is_static: bool,
    /// An environment of conda's, or else the system.
    environment: Option<&'a Path>,
}

impl Case<'_> {
    fn pkg_config(&self, args: &[&str]) -> Option<Vec<String>> {
        let mut command = Command::new("pkg-config");
        if let Some(prefix) = self.environment {
            command.env(
                "PKG_CONFIG_LIBDIR",
                std::env::join_paths(["lib", "share"].map(|part| prefix.join(part).join("pkgconfig"))).unwrap(),
            );
        }
        let answer = run(command.args(args).arg(self.package));
        (answer.code == Some(0)).then(|| answer.stdout.split_whitespace().map(String::from).collect())
    }

    /// Whether the program starts when pkg-config and the compiler alone make it.
    fn works_plainly(&self, project: &Project, source: &str) -> bool {
        let questions: &[&str] =
            if self.is_static { &["--cflags", "--libs", "--static"] } else { &["--cflags", "--libs"] };
        let Some(mut flags) = self.pkg_config(questions) else { return false };
        for flag in flags.iter_mut().filter(|flag| self.is_static && **flag == format!("-l{}", self.library)) {
            *flag = format!("-l:lib{}.a", self.library);
        }
        if let Some(prefix) = self.environment {
            flags.push(format!("-Wl,-rpath,{}/lib", prefix.display()));
        }
        project.write(
            "plain.c",
            "int answer(void); int printf(const char *, ...); int main(void) { printf(\"%d\", answer()); }",
        );
        let mut compiler = Command::new(if source.ends_with(".cpp") { "c++" } else { "cc" });
        compiler.args([source, "-xc", "plain.c", "-xnone", "-o", "plain"]).args(flags).current_dir(project.root());
        run(&mut compiler).code == Some(0) && output_of(&project.path("plain")) == "42"
    }

    /// What goes wrong through kernwright.
    fn fault(&self, project: &Project, source: &str, header: &str) -> Option<String> {
        let key = if self.is_static { "link_static" } else { "link" };
        let sdk = format!("pkg_config = '{}'\nheaders = ['{header}']\n{key} = ['{}']", self.package, self.library);
        project.write("kernels.toml", format!("[library.l]\nportable = '{source}'\n[sdk.dep]\n{sdk}"));
        let machine = project.machine().var("CONDA_PREFIX", self.environment.unwrap_or("".as_ref()));
        for linker in [LLD, GNU_LD] {
            let program: PathBuf = match link(project, &machine, linker) {
                Ok(program) => program,
                Err(error) => return Some(error),
            };
            let (printed, needed) = (output_of(&program), Binary::read(&program).unwrap().needed);
            let own = needed.iter().find(|name| name.contains(&format!("lib{}.so", self.library)));
            let is_elsewhere =
                own.zip(self.environment).is_some_and(|(file, prefix)| !Path::new(file).starts_with(prefix));
            if printed != "42" || is_elsewhere || (self.is_static && own.is_some()) {
                return Some(format!("it prints {printed:?}, and needs {needed:?}"));
            }
        }
        None
    }
}

/// Tries each library shared and static, and returns how many of each work plainly.
fn compare(environment: Option<&Path>) -> [usize; 2] {
    let (mut counts, mut faults) = ([0; 2], Vec::new());
    for &(package, library, header, call) in LIBRARIES {
        let (source, linkage) = if call.contains("::") { ("a.cpp", "extern \"C\"") } else { ("a.c", "") };
        let text = format!(
            "#include <stdio.h>\n#define PCRE2_CODE_UNIT_WIDTH 8\n#include <{header}>\n{linkage} int answer(void) {{ return ({call}) ? 42 : 0; }}"
        );
        for is_static in [false, true] {
            let project = Project::named("real", &[(source, &text)]);
            let case = Case { package, library, is_static, environment };
            let has_file = |prefix: &Path| {
                prefix.join(format!("lib/lib{library}.{}", if is_static { "a" } else { "so" })).exists()
            };
            if !environment.is_none_or(has_file) || !case.works_plainly(&project, source) {
                println!("{package}, static: {is_static}: not compared, since it does not work plainly");
                continue;
            }
            counts[usize::from(is_static)] += 1;
            faults.extend(
                case.fault(&project, source, header).map(|fault| format!("{package}, static: {is_static}: {fault}")),
            );
        }
    }
    println!("compared {} shared and {} static libraries", counts[0], counts[1]);
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    counts
}

#[test]
#[ignore = "needs 39 of Debian's libraries"]
fn heavy_debians_libraries_link_as_they_do_plainly() {
    let [shared, fixed] = compare(None);
    assert!(shared == LIBRARIES.len() && fixed >= 30, "only {shared} and {fixed} could be compared");
}

#[test]
#[ignore = "needs an environment of conda's libraries"]
fn heavy_condas_libraries_link_as_they_do_plainly() {
    let [shared, fixed] = compare(Some(&installed("conda-libraries")));
    assert!(shared >= 20 && fixed >= 3, "only {shared} and {fixed} could be compared");
}
