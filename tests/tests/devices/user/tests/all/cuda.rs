//! The CUDA backend's calls, against a stand-in driver that runs nothing until it is made to.

use std::ffi::{CString, c_char, c_void};

use device_user::*;
use kernwright_runtime::{ErrorKind, Program, Result, Tensors, cuda, view};

use crate::{refused, runner};

/// One of the stand-in's `stand_in_*` variables.
fn variable(name: &str) -> *mut usize {
    unsafe extern "C" {
        fn dlopen(name: *const c_char, flags: i32) -> *mut c_void;
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut usize;
    }
    let name = CString::new(format!("stand_in_{name}")).unwrap();
    // SAFETY: both names are C strings.
    let variable = unsafe { dlsym(dlopen(c"libcuda.so.1".as_ptr(), 2), name.as_ptr()) };
    assert!(!variable.is_null());
    variable
}

/// Returns a variable's value, and sets it.
fn exchange(name: &str, value: usize) -> usize {
    // SAFETY: these tests run one at a time, and no graph is running.
    unsafe { variable(name).replace(value) }
}

/// How far each counter moves during `work`.
fn counts<const N: usize>(names: [&str; N], work: impl FnOnce() -> Result<()>) -> [usize; N] {
    _ = names.map(|name| exchange(name, 0));
    work().unwrap();
    names.map(|name| exchange(name, 0))
}

#[test]
fn launches_get_their_arguments_and_are_ordered_across_queues() -> Result<()> {
    let devices = cuda::devices()?;
    let (first, second, elsewhere) = (devices[0].queue()?, devices[0].queue()?, devices[1].queue()?);
    let host: Vec<u32> = (0..300).collect();
    let (x, mut z, mut moved) = (first.upload(&host)?, first.zeros(300)?, elsewhere.zeros(300)?);
    add::launch(&first, &x, &x, &mut z)?;
    axpy::launch(&second, -1, x.slice(1..)?, z.slice_mut(..299)?)?;
    assert!(!second.event()?.is_complete()?);
    // The stand-in ends the process if memory is freed while a command still needs it.
    drop(x);
    elsewhere.copy(&z, &mut moved)?;
    let expected: Vec<u32> = (0..299_u32).map(|index| index.wrapping_sub(1)).chain([598]).collect();
    assert_eq!(elsewhere.download(&moved)?, expected);
    Ok(())
}

#[test]
fn a_drivers_refusal_names_the_call() -> Result<()> {
    let error = cuda::devices()?[0].queue()?.zeros::<u8>(1 << 50).unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Driver { call: "cuMemAllocFromPoolAsync", code: 2 });
    refused(cuda::devices()?[1].queue()?.zeros::<u8>(1 << 50), "cuMemAlloc_v2 returned");
    refused(cuda::devices()?[0].queue()?.pinned::<u8>(1 << 50), "cuMemHostAlloc returned");
    Ok(())
}

#[test]
fn a_graph_spans_two_devices_and_a_kernels_fault_stops_one_for_good() -> Result<()> {
    let mut program = Program::new();
    program.input::<u32>("x", 4).scratch::<u32>("doubled", 4).output::<u32>("y", 5);
    program.node("double", "add").on("cuda:0").arg("x", "x").arg("y", "x").arg("z", "doubled");
    program.node("triple", "axpy").on("cuda:1").arg("a", 3).arg("x", "doubled").arg("y", view("y", 1, 4));
    program.node("negate", "negate").arg("x", "y");
    let mut graph = runner().backend(cuda::BACKEND).finalise(&program, &Tensors::new())?;
    graph.input("x")?.copy_from_slice(&[1_u32, 2, 3, 4]);
    graph.run()?;
    assert_eq!(graph.output::<u32>("y")?, [0, -6, -12, -18, -24].map(i32::cast_unsigned));

    // The stand-in fails an `add` of this value, and reports it only when the stream is waited for.
    graph.input("x")?.copy_from_slice(&[0xdead_u32, 0, 0, 0]);
    let failure = graph.run();
    refused(failure.clone(), "`double`");
    refused(failure, "cuStreamSynchronize returned");
    graph.input("x")?.copy_from_slice(&[1_u32, 2, 3, 4]);
    refused(graph.run(), "the GPU does nothing more for this process");
    drop(graph);
    let other = cuda::devices()?[1].queue()?;
    assert_eq!(other.download(&other.upload(&[7_u32])?)?, [7]);
    // As if the process had started again.
    exchange("faults", 0);
    Ok(())
}

#[test]
fn a_users_context_and_memory_are_accepted() -> Result<()> {
    let theirs = cuda::devices()?[0].queue()?;
    let memory = theirs.upload(&[1_u32, 2])?;
    // SAFETY: listed devices keep their contexts, and the memory is idle and moves into the buffer.
    let (device, x) = unsafe {
        let device = cuda::device_from_raw(cuda::raw_context(theirs.device())?, ())?;
        (device.clone(), cuda::buffer_from_raw::<u32>(&device, cuda::raw_buffer(&memory)?, 2, memory)?)
    };
    let queue = device.queue()?;
    let mut z = queue.zeros(2)?;
    add::launch(&queue, &x, &x, &mut z)?;
    assert_eq!(queue.download(&z)?, [2, 4]);
    Ok(())
}

#[test]
fn buffers_come_and_go_without_a_wait_and_are_freed_behind_every_user() -> Result<()> {
    let device = &cuda::devices()?[0];
    let (first, second, third) = (device.queue()?, device.queue()?, device.queue()?);
    let (mut ones, mut twos) = (first.upload(&[1_u32; 9])?, first.upload(&[2_u32; 9])?);
    let used = counts(["waits", "plain_allocations"], || {
        let zeros = first.zeros(9)?;
        axpy::launch(&second, 1, &zeros, &mut ones)?;
        axpy::launch(&third, 1, &zeros, &mut twos)
    });
    assert_eq!(used, [0, 0]);
    // Whichever of these holds the free, the others have not run yet.
    first.finish()?;
    assert_eq!((second.download(&ones)?, third.download(&twos)?), (vec![1; 9], vec![2; 9]));
    // The stand-in ends the process if a trim would miss one of these.
    drop((ones, twos));
    assert_eq!(counts(["trims"], || device.trim()), [1]);
    Ok(())
}

#[test]
fn pinned_memory_is_copied_from_and_to_and_outlives_its_queue() -> Result<()> {
    let queue = cuda::devices()?[0].queue()?;
    let (mut from, mut to) = (queue.pinned::<u32>(3)?, queue.pinned::<u32>(3)?);
    from[1] = 7;
    assert_eq!(counts(["pinned_copies"], || queue.read(&queue.upload(&from)?, &mut to)), [2]);
    drop(queue);
    assert_eq!(*to, [0, 7, 0]);
    Ok(())
}

/// Two runs of fifty nodes that each add `x` to `y`, with the CPU's negation between them.
fn two_runs() -> Program {
    let mut program = Program::new();
    program.input::<u32>("x", 4).output::<u32>("y", 4);
    for link in 0..100 {
        if link == 50 {
            program.node("negate", "negate").arg("x", "y");
        }
        program.node(link.to_string(), "axpy").on("cuda:0").arg("a", 1 + link / 50).arg("x", "x").arg("y", "y");
    }
    program
}

#[test]
fn a_run_of_nodes_is_captured_once_and_replayed() -> Result<()> {
    for (breaks_captures, expected) in [(0, [0, 2, 4]), (1, [100, 0, 4])] {
        exchange("breaks_captures", breaks_captures);
        let mut graph = runner().backend(cuda::BACKEND).finalise(&two_runs(), &Tensors::new())?;
        exchange("breaks_captures", 0);
        for value in [1, 5] {
            graph.input::<u32>("x")?.fill(value);
            assert_eq!(counts(["launches", "replays", "pinned_copies"], || graph.run()), expected);
            assert_eq!(graph.output::<u32>("y")?, [50 * value; 4]);
        }
        assert_eq!(graph.trace()?.spans().iter().filter(|span| span.kernel == Some("axpy")).count(), 100);
    }
    Ok(())
}

#[test]
fn a_gpu_or_a_driver_that_was_not_built_for_is_told_what_to_set() -> Result<()> {
    // SAFETY: listed devices keep their contexts.
    let fresh = unsafe { cuda::device_from_raw(cuda::raw_context(&cuda::devices()?[0])?, ()) }?;
    // No machine code for the GPU, PTX that is too new, and machine code that is.
    for (code, remedy) in [(209, "ARCHITECTURES=90"), (222, "ARCHITECTURES=90"), (200, "KERNWRIGHT_CUDA_ROOT")] {
        exchange("load_error", code);
        let outcome = fresh.load(&add::KERNEL);
        exchange("load_error", 0);
        refused(outcome, remedy);
    }
    Ok(())
}

#[test]
fn a_launch_takes_the_first_case_that_suits_it_and_fits_the_gpu() -> Result<()> {
    let queue = cuda::devices()?[0].queue()?;
    // The GPU has 132 multiprocessors, and 231,424 bytes of shared memory beside the kernel's own.
    for (n, launches, shared_bytes) in [(131, 1, 0), (132, 2, 0), (48, 1, 192), (57_840, 1, 231_360), (57_864, 2, 0)] {
        let (x, mut sum) = (queue.upload(&vec![3_u32; n])?, queue.zeros(1)?);
        let used = counts(["launches", "shared_bytes", "waits"], || total::launch(&queue, &x, &mut sum));
        assert_eq!((used, queue.download(&sum)?), ([launches, shared_bytes, 0], vec![3 * n as u32]), "{n}");
    }
    let (x, mut sum) = (queue.zeros(25)?, queue.zeros(1)?);
    let mut forced = |case| total::launch(&queue.with_case("total", case), &x, &mut sum);
    refused(forced("greedy"), "`shared` is 400000100 bytes, and this device's limit for `total_staged` is 231424");
    refused(forced("newer"), "its code is for sm_100 and later, and this GPU is sm_90");
    refused(forced("staged"), "no case takes this call (n = 25); `staged` requires `n % 24 == 0`");
    refused(forced("other"), "there are: greedy, newer, staged, alone, split");
    Ok(())
}

#[test]
fn a_launch_past_a_limit_names_the_limit() -> Result<()> {
    let queue = cuda::devices()?[0].queue()?;
    let launch = |rows, width| count_up::launch(&queue, width, &mut queue.zeros(rows)?);
    launch(65_535, 512)?;
    refused(launch(70_000, 32), "`rows` needs 70000 blocks on axis y, where the limit is 65535 blocks");
    refused(launch(1, 513), "a group has 513 items, and this device's limit for `count_up` is 512");
    refused(launch(1, 1025), "`local` is `width` = 1025 on axis x, where the limit is 1024");
    Ok(())
}

#[test]
fn the_nodes_of_a_recorded_run_share_their_scratch() -> Result<()> {
    let mut program = Program::new();
    program.input::<u32>("x", 802).output::<u32>("sums", 2);
    for (index, length) in [(0, 401), (1, 800)] {
        let node = program.node(index.to_string(), "total").on("cuda:0");
        node.arg("x", view("x", index, length)).arg("return", view("sums", index, 1));
    }
    let mut graph = runner().backend(cuda::BACKEND).finalise(&program, &Tensors::new())?;
    graph.input::<u32>("x")?.fill(2);
    assert_eq!(counts(["replays"], || graph.run()), [1]);
    assert_eq!((graph.output::<u32>("sums")?, graph.memory()), (&[802, 1600][..], 2 * 4 * 804 + 400));
    Ok(())
}
