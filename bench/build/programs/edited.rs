#[test]
fn the_library_has_every_edit() {
    unsafe extern "C" {
        fn edit_0() -> i32;
        fn edit_1() -> i32;
        fn edit_2() -> i32;
        fn edit_3() -> i32;
    }
    let edits = unsafe { [edit_0(), edit_1(), edit_2(), edit_3()] };
    assert_eq!(format!("{edits:?}"), std::env::var("BENCH_EDITS").unwrap());
}
