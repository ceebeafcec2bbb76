//! What the generated tests do not reach.

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

#[cfg(test)]
mod tests {
    use kernwright_runtime::{ErrorKind, hexagon};

    #[test]
    fn a_size_past_32_bits_is_refused() {
        let queue = hexagon::devices().unwrap()[0].queue().unwrap();
        let (x, mut count) = (queue.upload(&[1]).unwrap(), queue.zeros(1).unwrap());
        let mut launch = |offset| {
            super::count_within::launch(&queue, &x, super::Range { low: 0, high: 1, step: 3 }, offset, &mut count)
        };
        let error = launch(1 << 32).unwrap_err();
        assert_eq!(*error.kind(), ErrorKind::TooLarge);
        assert!(error.to_string().contains("32 bits (n = 1, offset = 4294967296)"), "{error}");
        launch(-10).unwrap();
        assert_eq!(queue.download(&count).unwrap(), [-7]);
    }

    #[test]
    fn the_program_holds_its_libraries() {
        let folder = std::path::Path::new(env!("OUT_DIR")).join("written");
        std::fs::create_dir_all(&folder).unwrap();
        hexagon::write_libraries(&[&super::look_up::KERNEL, &super::total::KERNEL], &folder).unwrap();
        for name in ["libshapes_0_1_0_shapes_skel.so", "libshapes_0_1_0_shapes_skel_v73.so"] {
            let staged = std::fs::read(folder.with_file_name("stage").join(name)).unwrap();
            assert!(std::fs::read(folder.join(name)).unwrap() == staged, "{name}");
        }
        assert_eq!(hexagon::devices().unwrap()[0].name(), "Hexagon v73 DSP");
    }
}
