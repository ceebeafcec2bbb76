//! Zstandard's one-call compression, from its sources or from the system.

use std::ffi::CStr;

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// zstd returns an error as a size.
fn checked(size: usize) -> Result<usize, &'static CStr> {
    // SAFETY: both take any number, and the name is a constant.
    unsafe { if ffi::ZSTD_isError(size) == 0 { Ok(size) } else { Err(CStr::from_ptr(ffi::ZSTD_getErrorName(size))) } }
}

/// `data` as one frame. `workers` above 0 needs the feature `zstdmt`.
pub fn compress(data: &[u8], level: i32, workers: i32) -> Result<Vec<u8>, &'static CStr> {
    use ffi::ZSTD_cParameter::{ZSTD_c_compressionLevel, ZSTD_c_nbWorkers};
    // SAFETY: the context is checked, and freed once after its last use. Each pointer comes with its length.
    unsafe {
        let mut frame = vec![0u8; checked(ffi::ZSTD_compressBound(data.len()))?];
        let context = ffi::ZSTD_createCCtx();
        assert!(!context.is_null(), "out of memory");
        let mut run = || {
            checked(ffi::ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level))?;
            checked(ffi::ZSTD_CCtx_setParameter(context, ZSTD_c_nbWorkers, workers))?;
            checked(ffi::ZSTD_compress2(
                context,
                frame.as_mut_ptr().cast(),
                frame.len(),
                data.as_ptr().cast(),
                data.len(),
            ))
        };
        let length = run();
        ffi::ZSTD_freeCCtx(context);
        frame.truncate(length?);
        Ok(frame)
    }
}

/// What `frames` hold, if that is at most `limit` bytes.
pub fn decompress(frames: &[u8], limit: usize) -> Result<Vec<u8>, &'static CStr> {
    let mut data = vec![0u8; limit];
    // SAFETY: each pointer comes with its length.
    let length = unsafe { ffi::ZSTD_decompress(data.as_mut_ptr().cast(), limit, frames.as_ptr().cast(), frames.len()) };
    data.truncate(checked(length)?);
    Ok(data)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    const IS_VENDORED: bool = cfg!(not(has_zstd));

    fn sample(lines: usize) -> Vec<u8> {
        (0..lines).flat_map(|n| format!("{{\"id\": {}, \"kind\": {}}}\n", n * n % 9973, n % 7).into_bytes()).collect()
    }

    #[test]
    fn frames_pass_both_ways_between_it_and_ruzstd() {
        for (lines, level) in [(0, 3), (1, 3), (20_000, -5), (20_000, 3), (20_000, 12), (2000, 19)] {
            let data = sample(lines);
            let frame = compress(&data, level, 0).unwrap();
            assert!(lines < 100 || frame.len() < data.len() / 2);
            let mut read = Vec::new();
            ruzstd::decoding::StreamingDecoder::new(&frame[..]).unwrap().read_to_end(&mut read).unwrap();
            assert!(read == data && decompress(&frame, data.len()).unwrap() == data);
            let theirs = ruzstd::encoding::compress_to_vec(&data[..], ruzstd::encoding::CompressionLevel::Fastest);
            assert!(decompress(&theirs, data.len()).unwrap() == data);
        }
    }

    #[test]
    fn the_features_change_the_library() {
        // The frame of release 0.7 that holds the one byte `x`, in a raw block.
        let old = [0x27, 0xb5, 0x2f, 0xfd, 0x20, 1, 0x40, 0, 1, b'x', 0xc0, 0, 0];
        let threaded = compress(&sample(100), 3, 2).is_ok();
        let has_names = decompress(b"no frame at all", 10).unwrap_err() == c"Unknown frame descriptor";
        let found = [decompress(&old, 10).is_ok(), threaded, !has_names];
        let asked = [cfg!(feature = "legacy"), cfg!(feature = "zstdmt"), cfg!(feature = "thin")];
        // SAFETY: it returns a constant.
        let version = unsafe { ffi::ZSTD_versionNumber() };
        assert!(!IS_VENDORED || (found, version) == (asked, 10600), "{found:?} in {version}");
    }

    #[test]
    #[cfg(feature = "zdict_builder")]
    fn a_dictionary_is_trained() {
        let (samples, sizes, mut dictionary) = (sample(4000), [200; 300], [0u8; 2000]);
        // SAFETY: the samples are longer than their sizes together.
        let size = unsafe {
            zdict::ZDICT_trainFromBuffer(
                dictionary.as_mut_ptr().cast(),
                2000,
                samples.as_ptr().cast(),
                sizes.as_ptr(),
                300,
            )
        };
        assert!(size <= 2000 && dictionary.starts_with(&[0x37, 0xa4, 0x30, 0xec]));
    }

    #[test]
    #[cfg(feature = "experimental")]
    fn the_experimental_functions_are_bound() {
        let frames = compress(&[7; 500], 1, 0).unwrap().repeat(2);
        // SAFETY: the pointer comes with its length.
        assert_eq!(unsafe { experimental::ZSTD_findDecompressedSize(frames.as_ptr().cast(), frames.len()) }, 1000);
    }

    #[test]
    #[cfg(all(feature = "seekable", not(has_zstd)))]
    fn a_plain_frame_has_no_seek_table() {
        let frame = compress(&sample(100), 1, 0).unwrap();
        // SAFETY: the frame outlives the reader, which is freed once.
        unsafe {
            let reader = seekable::ZSTD_seekable_create();
            assert!(checked(seekable::ZSTD_seekable_initBuff(reader, frame.as_ptr().cast(), frame.len())).is_err());
            seekable::ZSTD_seekable_free(reader);
        }
    }
}
