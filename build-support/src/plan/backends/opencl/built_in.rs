//! The names of OpenCL C's built-in functions, which a kernel cannot take.

#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "abs", "abs_diff", "acos", "acosh", "acospi", "add_sat", "all", "any", "asin", "asinh", "asinpi", "atan", "atan2",
    "atan2pi", "atanh", "atanpi", "barrier", "bitselect", "cbrt", "ceil", "clamp", "clz", "copysign", "cos", "cosh",
    "cospi", "cross", "ctz", "degrees", "distance", "dot", "erf", "erfc", "exp", "exp10", "exp2", "expm1", "fabs",
    "fast_distance", "fast_length", "fast_normalize", "fdim", "floor", "fma", "fmax", "fmin", "fmod", "fract", "frexp",
    "hadd", "hypot", "ilogb", "isequal", "isfinite", "isgreater", "isgreaterequal", "isinf", "isless", "islessequal",
    "islessgreater", "isnan", "isnormal", "isnotequal", "isordered", "isunordered", "ldexp", "length", "lgamma",
    "lgamma_r", "log", "log10", "log1p", "log2", "logb", "mad", "mad24", "mad_hi", "mad_sat", "max", "maxmag",
    "mem_fence", "min", "minmag", "mix", "modf", "mul24", "mul_hi", "nan", "nextafter", "normalize", "popcount", "pow",
    "pown", "powr", "prefetch", "radians", "remainder", "remquo", "rhadd", "rint", "rootn", "rotate", "round", "rsqrt",
    "select", "shuffle", "shuffle2", "sign", "signbit", "sin", "sincos", "sinh", "sinpi", "smoothstep", "sqrt", "step",
    "sub_sat", "tan", "tanh", "tanpi", "tgamma", "trunc", "upsample",
];
const TYPES: &[&str] = &["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"];
const ATOMICS: &[&str] = &["add", "sub", "xchg", "inc", "dec", "cmpxchg", "min", "max", "and", "or", "xor"];

pub(super) fn is_function(name: &str) -> bool {
    let is_type = |name: &str| TYPES.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit()));
    match name.split_once('_') {
        Some(("native" | "half", rest)) => FUNCTIONS.contains(&rest) || rest == "divide" || rest == "recip",
        Some(("atomic" | "atom", rest)) => ATOMICS.contains(&rest),
        Some(("as" | "vload" | "vstore", rest)) => is_type(rest),
        Some(("convert", rest)) => is_type(rest.strip_suffix("_sat").unwrap_or(rest)),
        _ => FUNCTIONS.contains(&name),
    }
}
