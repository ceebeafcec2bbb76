/// The nearest 16-bit float that has `fraction` bits after its point, with ties to even.
pub const fn half_from(value: f64, fraction: u32) -> u16 {
    let (bits, bias) = (value.to_bits(), (1 << (14 - fraction)) - 1);
    let (sign, infinity) = ((bits >> 48) as u16 & 0x8000, 0x7fff >> fraction << fraction);
    if value.is_nan() {
        return sign | infinity | 1 << (fraction - 1);
    }
    let exponent = (bits >> 52 & 0x7ff) as i32 - 1023 + bias;
    // A subnormal has the exponent of the smallest normal, and fewer digits.
    let (above_subnormal, lost) = if exponent < 1 { (0, (1 - exponent) as u32) } else { (exponent as u64 - 1, 0) };
    let dropped = 52 - fraction + lost;
    if dropped > 53 {
        return sign;
    }
    let digits = bits & ((1 << 52) - 1) | 1 << 52;
    let rounded = (digits + (1 << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
    let magnitude = (above_subnormal << fraction) + rounded;
    sign | if magnitude < infinity as u64 { magnitude as u16 } else { infinity }
}

/// The value of such a float.
pub const fn half_value(bits: u16, fraction: u32) -> f64 {
    let bias = (1 << (14 - fraction)) - 1;
    let (exponent, digits) = ((bits as u64 & 0x7fff) >> fraction, bits as u64 & ((1 << fraction) - 1));
    let magnitude = if exponent == 0 {
        digits as f64 * f64::from_bits((1024 - bias - fraction as u64) << 52)
    } else if exponent <= 2 * bias {
        f64::from_bits((exponent + 1023 - bias) << 52 | digits << (52 - fraction))
    } else if digits == 0 {
        f64::INFINITY
    } else {
        f64::NAN
    };
    if bits & 0x8000 == 0 { magnitude } else { -magnitude }
}
