//! A bar for each timing, as long as its speed over `portable`'s. Each kernel has its own scale.

use quick_xml::escape::escape;

use super::timing::Timing;

const WIDTH: usize = 860;
const PITCH: usize = 18;
const BARS_START: usize = 330;
const LONGEST_BAR: f64 = 380.0;

pub(super) fn draw(timings: &[Timing]) -> String {
    let (mut body, mut y) = (String::new(), 0);
    let text = |x: usize, y: usize, words: &str| format!("<text x='{x}' y='{y}'>{}</text>\n", escape(words));
    for kernel in timings.chunk_by(|one, next| one.kernel == next.kernel) {
        y += PITCH + 10;
        body += &format!("<g font-weight='bold'>{}</g>\n", text(10, y, &kernel[0].kernel));
        let fastest = kernel.iter().map(|timing| timing.speedup).fold(1.0, f64::max);
        for size in kernel.chunk_by(|one, next| one.sizes == next.sizes) {
            y += 6;
            body += &text(22, y + PITCH, &size[0].sizes);
            for timing in size {
                y += PITCH;
                let length = (LONGEST_BAR * timing.speedup / fastest).max(1.0) as usize;
                let colour = if timing.variant == "portable" { "#aaa" } else { "#5b9bd5" };
                body += &text(BARS_START - 90, y, &timing.variant);
                body +=
                    &format!("<rect x='{BARS_START}' y='{}' width='{length}' height='14' fill='{colour}'/>\n", y - 12);
                body += &text(BARS_START + length + 6, y, &format!("{:.2}x, {}", timing.speedup, timing.time()));
            }
        }
    }
    let height = y + PITCH;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='{WIDTH}' height='{height}' fill='white'/>\n{body}</svg>\n"
    )
}
