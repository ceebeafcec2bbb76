//! Prints the best time of each product, on one thread.

use std::time::{Duration, Instant};

use ggml_example::{Format, Product, isa, numbers};

const K: usize = 4096;

fn main() {
    println!("ggml runs with {}", isa());
    for format in Format::ALL {
        // Each takes less than a scheduler's time slice, so that the best time is an undisturbed one.
        for (m, n) in [(1, 1024), (32, 128)] {
            let mut product = Product::new(format, K, &numbers(n * K, 1), &numbers(m * K, 2));
            let (started, mut best) = (Instant::now(), Duration::MAX);
            while started.elapsed() < Duration::from_millis(500) {
                let start = Instant::now();
                product.run();
                best = best.min(start.elapsed());
            }
            println!("{format:?} {m}x{n}x{K} {:.1} us", best.as_secs_f64() * 1e6);
        }
    }
}
