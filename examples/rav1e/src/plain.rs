//! The references, which also take the calls that no assembly can.

/// Row `y` of a block of `W` by `H`. With a negative stride, the first row is the last in the slice.
fn row<const W: usize, const H: usize>(block: &[u8], stride: isize, y: usize) -> &[u8] {
    let position = if stride < 0 { H - 1 - y } else { y };
    &block[position * stride.unsigned_abs()..][..W]
}

pub fn sad<const W: usize, const H: usize>(a: &[u8], a_stride: isize, b: &[u8], b_stride: isize) -> u32 {
    let mut sum = 0;
    for y in 0..H {
        let (a, b) = (row::<W, H>(a, a_stride, y), row::<W, H>(b, b_stride, y));
        for x in 0..W {
            sum += u32::from(a[x].abs_diff(b[x]));
        }
    }
    sum
}

/// The block is cut into squares of 8, or of 4 if it is that narrow. The sum is divided by their side, to the nearest.
pub fn satd<const W: usize, const H: usize>(a: &[u8], a_stride: isize, b: &[u8], b_stride: isize) -> u32 {
    let side = W.min(H).min(8);
    let mut sum = 0;
    for top in (0..H).step_by(side) {
        for left in (0..W).step_by(side) {
            let mut square = [0; 64];
            for y in 0..side {
                let (a, b) = (row::<W, H>(a, a_stride, top + y), row::<W, H>(b, b_stride, top + y));
                for x in 0..side {
                    square[y * side + x] = i32::from(a[left + x]) - i32::from(b[left + x]);
                }
            }
            sum += transformed_size(&mut square[..side * side]);
        }
    }
    (sum + side as u32 / 2) / side as u32
}

/// The Hadamard transform of a square's rows and then its columns is that of all its numbers in one line.
fn transformed_size(values: &mut [i32]) -> u32 {
    for distance in (0..values.len().ilog2()).map(|power| 1 << power) {
        for low in (0..values.len()).filter(|index| index & distance == 0) {
            let (x, y) = (values[low], values[low + distance]);
            (values[low], values[low + distance]) = (x + y, x - y);
        }
    }
    values.iter().map(|value| value.unsigned_abs()).sum()
}
