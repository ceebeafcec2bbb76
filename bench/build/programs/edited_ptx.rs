#[cfg(all(test, ported))]
mod built {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
    pub const PTX: [&str; 4] = [candle::affine::PTX, candle::fill::PTX, candle::sort::PTX, candle::ternary::PTX];
}

#[cfg(all(test, not(ported)))]
mod built {
    include!(concat!(env!("OUT_DIR"), "/ptx.rs"));
    pub const PTX: [&str; 4] = [AFFINE, FILL, SORT, TERNARY];
}

#[test]
fn the_modules_have_every_edit() {
    let edits = built::PTX.map(|text| {
        let declaration = text.lines().find(|line| line.contains(".u32 edit_")).unwrap();
        declaration.split_once(" = ").map_or(0, |(_, value)| value.trim_end_matches(';').parse::<i32>().unwrap())
    });
    assert_eq!(format!("{edits:?}"), std::env::var("BENCH_EDITS").unwrap());
}
