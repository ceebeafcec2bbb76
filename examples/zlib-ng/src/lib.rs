//! zlib-ng's one-call compression and its checksums. It picks its own instruction set at run time.

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// `data` as a zlib stream, or `None` if `level` is not from 0 to 9.
pub fn compress(data: &[u8], level: i32) -> Option<Vec<u8>> {
    // SAFETY: it only computes a size.
    let mut length = unsafe { ffi::zng_compressBound(data.len()) };
    let mut packed = vec![0; length];
    // SAFETY: each pointer comes with its length.
    let status = unsafe { ffi::zng_compress2(packed.as_mut_ptr(), &mut length, data.as_ptr(), data.len(), level) };
    packed.truncate(length);
    (status == 0).then_some(packed)
}

/// What a zlib stream holds, or `None` if it is damaged or holds more than `limit` bytes.
pub fn decompress(packed: &[u8], limit: usize) -> Option<Vec<u8>> {
    let (mut data, mut length) = (vec![0; limit], limit);
    // SAFETY: each pointer comes with its length.
    let status = unsafe { ffi::zng_uncompress(data.as_mut_ptr(), &mut length, packed.as_ptr(), packed.len()) };
    data.truncate(length);
    (status == 0).then_some(data)
}

/// The CRC-32 of gzip and PNG.
pub fn crc32(data: &[u8]) -> u32 {
    // SAFETY: the pointer comes with its length.
    unsafe { ffi::zng_crc32_z(0, data.as_ptr(), data.len()) }
}

/// The Adler-32 of zlib streams.
pub fn adler32(data: &[u8]) -> u32 {
    // SAFETY: the pointer comes with its length.
    unsafe { ffi::zng_adler32_z(1, data.as_ptr(), data.len()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bytes that repeat at many distances, with noise between.
    fn sample(length: usize) -> Vec<u8> {
        let mut state = 1u32;
        let mut data: Vec<u8> = Vec::new();
        while data.len() < length {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            data.push((state >> 24) as u8);
            let distance = 1 + (state >> 8) as usize % data.len().min(if state & 64 == 0 { 40 } else { 30_000 });
            for _ in 0..(state >> 16) % 90 {
                data.push(data[data.len() - distance]);
            }
        }
        data.truncate(length);
        data
    }

    #[test]
    fn streams_pass_both_ways_between_it_and_miniz() {
        for (length, level) in [0, 1, 300, 200_000].into_iter().flat_map(|length| (0..=9).map(move |l| (length, l))) {
            let data = sample(length);
            let packed = compress(&data, level.into()).unwrap();
            assert!(level == 0 || length < 1000 || packed.len() < length / 2);
            assert!(miniz_oxide::inflate::decompress_to_vec_zlib(&packed).unwrap() == data);
            assert!(decompress(&miniz_oxide::deflate::compress_to_vec_zlib(&data, level), length + 1).unwrap() == data);
        }
    }

    #[test]
    fn a_damaged_stream_is_refused() {
        let mut packed = compress(&sample(5000), 6).unwrap();
        *packed.last_mut().unwrap() ^= 1;
        assert_eq!(decompress(&packed, 5000), None);
    }

    #[test]
    fn checksums_equal_their_definitions() {
        let bytes = sample(300_000);
        for length in (0..700).chain([5552, 70_001, 299_000]) {
            let data = &bytes[length % 13..][..length];
            let (mut crc, mut low, mut high) = (!0u32, 1, 0);
            for &byte in data {
                crc = (0..8).fold(crc ^ u32::from(byte), |crc, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1)));
                low = (low + u32::from(byte)) % 65_521;
                high = (high + low) % 65_521;
            }
            assert_eq!((crc32(data), adler32(data)), (!crc, (high << 16) | low), "{length} bytes");
        }
    }
}
