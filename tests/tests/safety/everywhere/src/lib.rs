//! A library with variants, and constructors of each kind, for every platform.

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

#[cfg(test)]
mod tests {
    use std::ffi::{CStr, c_char};

    #[repr(C)]
    struct Sums {
        whole: i64,
        real: f64,
        unused: [i64; 2],
    }

    unsafe extern "C" {
        safe static all_starts: i32;
        safe static row_starts: i32;
        safe static kernel_starts: i32;
        safe fn engine_starts() -> i32;
        safe fn engine_count() -> i32;
        safe fn count_from_c() -> i32;
        safe fn engine_isa() -> *const c_char;
        fn engine_add(values: i32, ...) -> f64;
        #[rustfmt::skip]
        safe fn engine_sums(
            a: i32,
            p: f64,
            b: i32,
            q: f64,
            start: Sums,
            c: i32,
            r: f32,
            d: i32,
            e: i32,
            f: i32,
            g: i32,
            h: i32,
            i: i32,
            s: f64,
            t: f64,
            u: f64,
            v: f64,
            w: f64,
            x: f64,
        ) -> Sums;
        #[cfg(any(rows_sse41, rows_dotprod))]
        safe fn row_level() -> i32;
    }

    #[test]
    fn every_call_goes_to_one_variant_with_its_arguments() {
        let start = Sums { whole: 1000, real: 0.5, unused: [0; 2] };
        let sums = engine_sums(1, 1.0, 2, 2.0, start, 3, 3.0, 4, 5, 6, 7, 8, 9, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0);
        assert_eq!((sums.whole, sums.real), (1285, 285.5));
        // SAFETY: it is given as many doubles as it is told, and the name is a literal.
        let (sum, isa) = unsafe { (engine_add(3, 1.5, 2.5, 4.0), CStr::from_ptr(engine_isa())) };
        assert_eq!((sum, isa.to_str()), (8.0, Ok(super::engine::selected().name())));
        assert_eq!([engine_count(), count_from_c(), engine_count()], [1, 2, 3]);
        assert_eq!((engine_starts(), all_starts), (1, 1));
        println!("the engine is {isa:?}");
    }

    #[test]
    fn constructors_run_in_order_and_only_where_they_can() {
        assert_eq!(super::started(), 12);
        assert!((1..=super::started::variants().count() as i32).contains(&kernel_starts));
        let has_row = super::started::variants().count() > 1;
        #[cfg(any(rows_sse41, rows_dotprod))]
        assert!(!has_row || row_level() == 1);
        assert_eq!(row_starts, i32::from(has_row));
    }
}
