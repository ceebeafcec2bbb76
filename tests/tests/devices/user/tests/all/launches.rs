//! Buffers, queues and generated launches on two OpenCL devices.

use std::sync::atomic::Ordering;

use device_user::*;
use kernwright_runtime::{ErrorKind, Queue, Result, opencl};

use crate::{LARGEST_ALLOCATION, refused};

/// Enough rounds of `churn` for the host to get far ahead of the device.
const SLOW: u32 = 30_000_000;

fn queue(device: usize) -> Queue {
    opencl::devices().unwrap()[device].queue().unwrap()
}

fn churned(rounds: u32, value: u32) -> u32 {
    let mut x = [value];
    churn(rounds, &mut x);
    x[0]
}

#[test]
fn views_work_at_any_offset_and_leave_their_neighbours() -> Result<()> {
    let queue = queue(0);
    let host: Vec<u32> = (0..600).collect();
    let x = queue.upload(&host)?;
    for (from, to) in [(0, 0), (1, 3), (256, 32), (32, 7), (550, 550)] {
        let (mut y, mut expected) = (queue.upload(&host)?, host.clone());
        axpy::launch(&queue, -3, x.slice(from..from + 50)?, y.slice_mut(to..to + 50)?)?;
        axpy(-3, &host[from..from + 50], &mut expected[to..to + 50]);
        assert_eq!(queue.download(&y)?, expected);
    }
    refused(x.slice(590..601).map(drop), "590..601 is not a range within 600 elements");
    refused(x.slice(..=usize::MAX).map(drop), "is not a range");
    Ok(())
}

#[test]
fn a_result_starts_at_zero_even_when_nothing_is_launched() -> Result<()> {
    let queue = queue(0);
    let (x, mut sums) = (queue.upload(&[1_u32, 2, 3])?, queue.upload(&[9_u32; 3])?);
    dot::launch(&queue, &x, &x, sums.slice_mut(1..2)?)?;
    dot::launch(&queue, x.slice(3..)?, &queue.zeros(0)?, sums.slice_mut(2..)?)?;
    assert_eq!(queue.download(&sums)?, [9, 14, 0]);
    Ok(())
}

#[test]
fn wrong_arguments_are_named_and_nothing_runs() -> Result<()> {
    let (queue, other) = (queue(0), queue(1));
    let (x, mut y) = (queue.upload(&[1_u32; 4])?, queue.upload(&[7_u32; 4])?);
    refused(add::launch(&queue, &x, x.slice(1..)?, &mut y), "`add`: `y` has 3 elements, but needs `n` = 4");
    refused(add::launch(&queue, &x, &other.zeros(4)?, &mut y), "`y`: the buffer belongs to opencl:1");
    refused(dot::launch(&queue, &x, &x, &mut y), "`return` has 4 elements, but needs `1`");
    refused(gather::launch(&queue, &queue.upload(&[0, 1, 4, 2])?, &x, &mut y), "`ids[2]` is 4");
    refused(gather::launch(&queue, &queue.upload(&[0, -1, 0, 0])?, &x, &mut y), "`ids[1]` is -1");
    refused(to_ids::launch(&queue, 0, &x, &mut queue.zeros(4)?), "`modulus > 0` does not hold");
    let (floats, mut out) = (queue.zeros::<f32>(4)?, queue.zeros::<f32>(4)?);
    refused(
        transpose::launch(&queue, 2, 2, 1.0, &floats, 3, &mut out),
        "needs at least `strided(rows, columns, stride)` = 5",
    );
    refused(transpose::launch(&queue, 2, 2, 1.0, &floats, 1, &mut out), "`stride >= columns` does not hold");
    refused(transpose::launch(&queue, usize::MAX, 2, 1.0, &floats, 2, &mut out), "overflows");
    refused(queue.write(&mut y, &[1, 2]), "cannot copy 2 elements over 4");
    refused(
        queue.launch(
            &negate::KERNEL,
            &mut [kernwright_runtime::Argument::inferred(), kernwright_runtime::Argument::slice_mut(&mut y)],
        ),
        "no `opencl` code",
    );
    assert_eq!(queue.download(&y)?, [7; 4]);
    Ok(())
}

#[test]
fn a_drivers_refusal_names_the_call() {
    let error = queue(0).zeros::<u8>(1 << 50).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Driver { call: "clCreateBuffer", .. }), "{error}");
    assert_eq!(queue(0).zeros::<u64>(usize::MAX).unwrap_err().kind(), &ErrorKind::TooLarge);
}

#[test]
fn a_packed_value_keeps_its_dimensions_and_its_device() -> Result<()> {
    let (queue, other) = (queue(0), queue(1));
    let lines = [Line { slope: 2, offsets: [1, 0, 0, 3] }, Line { slope: 5, offsets: [0, 9, 9, 1] }];
    let packed = pack::launch(&queue, &queue.upload(&lines)?)?;
    let (x, mut y) = (queue.upload(&[10_u32, 20])?, queue.zeros(2)?);
    apply::launch(&queue, &packed, &x, &mut y)?;
    assert_eq!((packed.dims(), queue.download(&y)?), (&[2][..], vec![24, 101]));
    refused(apply::launch(&queue, &packed, x.slice(1..)?, y.slice_mut(1..)?), "`x` has 1 elements");
    refused(apply::launch(&other, &packed, &other.zeros(2)?, &mut other.zeros(2)?), "belongs to opencl:0");
    Ok(())
}

#[test]
fn an_unsafe_kernel_has_an_unsafe_launch() -> Result<()> {
    let queue = queue(0);
    let mut x = queue.zeros(3)?;
    // SAFETY: the index is in bounds.
    unsafe { poke::launch(&queue, 1, &mut x) }?;
    assert_eq!(queue.download(&x)?, [0, 3, 0]);
    Ok(())
}

#[test]
fn slow_launches_are_ordered_across_queues_and_devices() -> Result<()> {
    for device in 0..2 {
        let (first, second, elsewhere) = (queue(device), queue(device), queue(1 - device));
        let (mut x, mut doubled, mut moved) = (first.upload(&[1_u32])?, first.zeros(1)?, elsewhere.zeros(1)?);
        churn::launch(&first, SLOW, &mut x)?;
        add::launch(&second, &x, &x, &mut doubled)?;
        elsewhere.copy(&x, &mut moved)?;
        let expected = churned(SLOW, 1);
        assert_eq!(
            (first.download(&doubled)?, elsewhere.download(&moved)?),
            (vec![expected.wrapping_mul(2)], vec![expected])
        );

        // A write has to wait for a read that is stuck behind other work.
        churn::launch(&second, SLOW, &mut second.zeros(1)?)?;
        second.copy(&x, &mut doubled)?;
        first.write(&mut x, &[0])?;
        assert_eq!(first.download(&doubled)?, [expected]);
    }
    Ok(())
}

#[test]
fn slow_launches_survive_dropping_and_forgetting() -> Result<()> {
    let (queue, reader) = (queue(0), queue(0));
    let (mut busy, mut sum) = (queue.upload(&[1_u32])?, queue.zeros(5000)?);
    churn::launch(&queue, SLOW, &mut busy)?;
    let x = queue.upload(&[21_u32; 5000])?;
    churn::launch(&queue, SLOW, &mut busy)?;
    add::launch(&queue, &x, &x, &mut sum)?;
    drop(x);
    // These would take over the memory of `x` if it had been freed.
    let _others: Vec<_> = (0..4).map(|_| reader.upload(&[0_u32; 5000])).collect();
    std::mem::forget(queue.event()?);
    std::mem::forget(queue);
    assert_eq!(reader.download(&sum)?, [42; 5000]);
    assert_eq!(reader.download(&busy)?, [churned(2 * SLOW, 1)]);
    Ok(())
}

#[test]
fn slow_launches_complete_their_events() -> Result<()> {
    let (first, second) = (queue(0), queue(1));
    churn::launch(&first, SLOW, &mut first.zeros(1)?)?;
    let event = first.event()?;
    second.wait_for(&event)?;
    second.event()?.wait()?;
    assert!(event.is_complete()?);
    Ok(())
}

#[test]
fn threads_share_a_kernel_and_a_buffer() -> Result<()> {
    let x = queue(0).upload(&[1_u32; 40])?;
    std::thread::scope(|scope| {
        for a in 1..5 {
            let x = &x;
            scope.spawn(move || {
                let queue = queue(0);
                let mut y = queue.zeros(40).unwrap();
                (0..50).for_each(|_| axpy::launch(&queue, a, x, &mut y).unwrap());
                assert_eq!(queue.download(&y).unwrap(), [50 * a as u32; 40]);
            });
        }
    });
    Ok(())
}

#[test]
fn opencl3_contexts_and_buffers_are_accepted() -> Result<()> {
    use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE};
    let id = opencl3::device::get_all_devices(opencl3::device::CL_DEVICE_TYPE_ALL).unwrap()[0];
    let context = opencl3::context::Context::from_device(&opencl3::device::Device::new(id)).unwrap();
    let theirs = |flags| {
        let mut host = [1_u32, 2, 3];
        // SAFETY: the driver copies the three elements.
        unsafe { Buffer::<u32>::create(&context, flags | CL_MEM_COPY_HOST_PTR, 3, host.as_mut_ptr().cast()) }.unwrap()
    };
    let device = opencl::device_from_opencl3(&context)?;
    let original = theirs(CL_MEM_READ_WRITE);
    let handle = opencl3::memory::ClMem::get(&original);
    let x = opencl::buffer_from_opencl3(&device, original)?;
    // So no pending command on the original can change what a launch has checked.
    assert_ne!(opencl::raw_buffer(&x)?, handle);
    refused(opencl::buffer_from_opencl3(queue(0).device(), theirs(CL_MEM_READ_WRITE)), "not of the context");
    refused(opencl::buffer_from_opencl3(&device, theirs(CL_MEM_READ_ONLY)), "CL_MEM_READ_WRITE");
    drop(context);
    let queue = device.queue()?;
    let mut z = queue.zeros(3)?;
    add::launch(&queue, &x, &x, &mut z)?;
    assert_eq!(queue.download(&z)?, [2, 4, 6]);
    Ok(())
}

#[test]
fn a_dropped_buffer_serves_its_queue_again_and_starts_as_zeros() -> Result<()> {
    let (queue, other) = (queue(0), queue(0));
    let mut first = queue.upload(&[1_u32])?;
    let handle = opencl::raw_buffer(&first)?;
    churn::launch(&queue, SLOW, &mut first)?;
    drop(first);
    assert_ne!(opencl::raw_buffer(&other.zeros::<u32>(1)?)?, handle);
    let second = queue.zeros::<u32>(1)?;
    assert_eq!((opencl::raw_buffer(&second)?, queue.download(&second)?), (handle, vec![0]));
    queue.device().trim()
}

#[test]
fn pinned_memory_is_a_slice_of_zeros() -> Result<()> {
    let queue = queue(0);
    let (mut from, mut to) = (queue.pinned::<u64>(3)?, queue.pinned::<u64>(3)?);
    from[1] = 7;
    queue.read(&queue.upload(&from)?, &mut to)?;
    assert!(queue.pinned::<u8>(0)?.is_empty() && queue.pinned::<u8>(1 << 50).is_err());
    drop(queue);
    assert_eq!(*to, [0, 7, 0]);
    Ok(())
}

#[test]
fn any_byte_from_a_device_is_a_bool() -> Result<()> {
    let queue = queue(0);
    let bytes = queue.upload(&[0_u8, 1, 2, 255])?;
    // SAFETY: the memory is alive and idle.
    let flags = unsafe { opencl::buffer_from_raw::<bool>(queue.device(), opencl::raw_buffer(&bytes)?) }?;
    assert_eq!(queue.download(&flags)?.into_iter().map(u8::from).collect::<Vec<_>>(), [0, 1, 1, 1]);
    Ok(())
}

#[test]
fn a_download_without_the_memory_for_it_is_an_error() -> Result<()> {
    let queue = queue(0);
    let (large, small) = (queue.zeros::<u8>(1 << 20)?, queue.upload(&[42_u8])?);
    LARGEST_ALLOCATION.store(1 << 19, Ordering::Relaxed);
    let outcome = queue.download(&large);
    LARGEST_ALLOCATION.store(usize::MAX, Ordering::Relaxed);
    refused(outcome, "there is no memory for a buffer of 1048576 bytes");
    assert_eq!(queue.download(&small)?, [42]);
    Ok(())
}
