/// Runs the script, and writes the seconds that it took: by the clock, and of CPU time with its children's.
fn main() {
    println!("cargo:rerun-if-changed=SOURCES");
    println!("cargo:rerun-if-env-changed=BENCH_SKIP_COMPILES");
    if std::env::var_os("BENCH_SKIP_COMPILES").is_some() {
        return;
    }
    let started = std::time::Instant::now();
    script();
    let status = std::fs::read_to_string("/proc/self/stat").unwrap();
    let ticks: f64 = status.split(' ').skip(13).take(4).map(|field| field.parse::<f64>().unwrap()).sum();
    std::fs::write("target/script-seconds", format!("{} {}", started.elapsed().as_secs_f64(), ticks / 100.0)).unwrap();
}
