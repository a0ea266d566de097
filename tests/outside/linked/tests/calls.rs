//! Kernels that call exported functions, beside the same calls on the host.

use linked::{Padded, Particle, faulty};
use warpsmith::prelude::*;
use warpsmith::{Error, Frame, Result};

/// Defines a kernel that gives each thread's index to a function, and `run`, which launches it.
macro_rules! on_threads {
    (|$index:ident| $body:block) => {
        #[device]
        fn function($index: u32) -> u32 $body

        #[kernel]
        fn each(first: u32, results: &mut [u32]) {
            results[global_thread_index()] = function(first + thread_idx().x);
        }

        fn run(indices: std::ops::Range<u32>) -> Result<Vec<u32>> {
            let device = Device::open()?;
            let mut results = device.zeros(indices.len())?;
            each::launch(&device, Grid::new(1, indices.len()), indices.start, &mut results)?;
            let results = results.to_vec()?;
            assert_eq!(results, Vec::from_iter(indices.map(function)));
            Ok(results)
        }
    };
}

/// Whether a frame is at the line of this crate that has these words.
fn is_at(frame: &Frame, words: &str) -> bool {
    let source = match frame.file.rsplit('/').next() {
        Some("calls.rs") => include_str!("calls.rs"),
        Some("faulty.rs") => include_str!("../src/faulty.rs"),
        Some("lib.rs") => include_str!("../src/lib.rs"),
        _ => return false,
    };
    let line = source.lines().nth(frame.line as usize - 1);
    line.is_some_and(|line| line.contains(words))
}

fn assert_says(error: &Error, kind: ErrorKind, words: &str) {
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?}"
    );
}

/// Only such a kernel formats messages.
fn is_checked() -> bool {
    let are_off = std::env::var("WARPSMITH_CHECKS").is_ok_and(|checks| checks == "off");
    Device::open().unwrap().properties().is_simulator && !are_off
}

#[test]
fn values_pass_both_ways() {
    on_threads!(|i| {
        let given = Padded {
            flag: i & 1 == 0,
            wide: u128::MAX / (i as u128 + 3),
            letter: (b'a' + i as u8) as char,
            particle: Particle::default(),
        };
        let got = linked::shuffled(given, [i as u8, 9], -5);
        let wide = (got.wide >> 40) as u32 ^ got.wide as u32;
        (wide ^ got.particle.charge as u32) << 8 | (got.letter as u32 * 2) | got.flag as u32
    });
    run(0..26).unwrap();
}

#[test]
fn the_device_has_the_hosts_features() {
    on_threads!(|i| { i * linked::factor() });
    assert_eq!(run(0..3).unwrap(), [0, 2, 4]);
}

#[test]
fn references_lead_into_every_address_space() -> Result<()> {
    const TABLE: Particle = Particle {
        position: [0.5, 0.25, -1.0],
        charge: 3,
    };

    #[kernel]
    fn push(by: Particle, particles: &mut [Particle]) {
        let i = global_thread_index();
        let shared = shared_array::<Particle, 4>();
        let mut local = by;
        linked::pushed(&mut local, &particles[i]);
        shared[i] = local;
        linked::pushed(&mut shared[i], &TABLE);
        sync_threads();
        linked::pushed(&mut particles[i], &shared[3 - i]);
        linked::pushed(&mut particles[i], &by);
    }

    let particle = |charge| Particle {
        position: [1.0, 0.1 * charge as f32, 7.0],
        charge,
    };
    let by = particle(9);
    let mut expected = [0, 1, 2, 3].map(particle);
    let device = Device::open()?;
    let mut particles = device.upload(&expected)?;
    push::launch(&device, Grid::new(1, 4), by, &mut particles)?;

    let mut shared = [by; 4];
    for (shared, particle) in shared.iter_mut().zip(&expected) {
        linked::pushed(shared, particle);
        linked::pushed(shared, &TABLE);
    }
    for (particle, shared) in expected.iter_mut().zip(shared.iter().rev()) {
        linked::pushed(particle, shared);
        linked::pushed(particle, &by);
    }
    assert_eq!(particles.to_vec()?, expected);
    Ok(())
}

#[test]
fn slices_keep_their_lengths() {
    on_threads!(|i| {
        let mut numbers = [0; 40];
        for (index, number) in numbers.iter_mut().enumerate() {
            *number = (index as u32 + i).wrapping_mul(2_654_435_761) >> 28;
        }
        let count = linked::sort(&mut numbers[..i as usize]) as u32;
        let bytes = [1, 2, i as u8 % 4];
        let order = linked::order(&bytes[..i as usize % 4], &[1, 2, 3]) + linked::order(&[], &[]);
        // SAFETY: it has 40.
        let number = unsafe { linked::unchecked(&numbers, i as usize / 2) };
        count << 16 | number << 8 | order as u8 as u32
    });
    run(0..40).unwrap();
}

#[test]
fn floats_have_the_hosts_bits() -> Result<()> {
    #[kernel]
    fn compute(pairs: &[[f64; 2]], results: &mut [[f64; 6]]) {
        let i = global_thread_index();
        results[i] = linked::floats(pairs[i][0], pairs[i][1]);
    }

    let numbers = [
        0.0,
        -0.0,
        0.1,
        -2.5,
        3.0,
        1e30,
        1e300,
        1.5e-323,
        f64::INFINITY,
        f64::NAN,
    ];
    let pairs = numbers.map(|x| numbers.map(|y| [x, y])).concat();
    let device = Device::open()?;
    let mut results = device.zeros(pairs.len())?;
    let grid = Grid::new(1, pairs.len());
    compute::launch(&device, grid, &device.upload(&pairs)?, &mut results)?;
    let bits = |x: f64| (!x.is_nan()).then(|| x.to_bits());
    for ([x, y], result) in pairs.into_iter().zip(results.to_vec()?) {
        assert_eq!(result.map(bits), linked::floats(x, y).map(bits), "{x}, {y}");
    }
    Ok(())
}

#[test]
fn casts_of_128_bits_round_and_saturate() -> Result<()> {
    #[kernel]
    fn cast(floats: &mut [[f64; 4]], integers: &mut [[u128; 4]]) {
        let i = global_thread_index();
        let float = floats[i][0];
        floats[i] = linked::from_wide(integers[i][0]);
        integers[i] = linked::to_wide(float);
    }

    // Ties in either type of float, with and without a last bit that breaks them.
    let ties = [1, (1 << 24) + 1, (1 << 53) + 1, u128::MAX];
    let shifts = [0, 10, 11, 40, 41, 63, 64, 74, 103, 127];
    let wide = ties.map(|tie| shifts.map(|by| [tie << by, tie << by | 1, !(tie << by)]));
    let wide = wide.as_flattened().as_flattened();
    let edges = [f64::NAN, f64::INFINITY, -1e40, -0.5];
    let floats = wide
        .iter()
        .map(|&x| [x as f64, -(x as f64)])
        .collect::<Vec<_>>();
    let floats = [floats.as_flattened(), &edges].concat();
    let wide = Vec::from_iter(wide.iter().copied().cycle().take(floats.len()));

    let device = Device::open()?;
    let mut from = device.upload(&Vec::from_iter(floats.iter().map(|&x| [x; 4])))?;
    let mut to = device.upload(&Vec::from_iter(wide.iter().map(|&x| [x; 4])))?;
    cast::launch(&device, Grid::new(1, floats.len()), &mut from, &mut to)?;
    assert_eq!(
        from.to_vec()?,
        Vec::from_iter(wide.into_iter().map(linked::from_wide))
    );
    assert_eq!(
        to.to_vec()?,
        Vec::from_iter(floats.into_iter().map(linked::to_wide))
    );
    Ok(())
}

#[test]
fn a_simple_call_costs_nothing() -> Result<()> {
    #[kernel]
    fn simple(x: &mut f32, numbers: &[u32]) {
        *x = linked::root(faulty::element(numbers, thread_idx().x as usize) as f32);
    }

    let compiled = simple::compile(Arch::SM_90)?;
    let ptx = compiled.ptx();
    assert!(
        ptx.contains("sqrt.rn.f32") && ptx.contains("ld.global"),
        "{ptx}"
    );
    for cost in [".func", ".local", "stacksave", ", debug"] {
        assert!(!ptx.contains(cost), "{cost} in {ptx}");
    }
    Ok(())
}

#[test]
fn functions_can_recurse() {
    on_threads!(|i| { linked::fibonacci(i) });
    assert_eq!(run(0..16).unwrap()[15], 610);
    let exported = each::compile(Arch::SM_90).unwrap().export().unwrap();
    assert!(exported.contains("CU_LIMIT_STACK_SIZE"), "{exported}");
}

#[test]
fn calls_go_through_dyn_and_so_do_their_panics() {
    on_threads!(|i| { linked::area(i, if i == 33 { 2 } else { 5 }) });
    run(0..32).unwrap();
    let error = run(30..36).unwrap_err();
    assert_says(&error, ErrorKind::Panic, "a shape cannot vanish");
    assert!(is_at(&error.trace()[0], "cannot vanish"), "{error}");
    assert_eq!(error.thread().unwrap().x, 3);
    run(0..4).unwrap();
}

#[test]
fn a_panic_has_its_line_and_the_kernels() {
    on_threads!(|i| {
        let mut sum = 0;
        for round in 0..i {
            sum += faulty::element(&[5, 6, 7], round as usize);
        }
        sum
    });
    run(0..4).unwrap();
    let error = run(0..5).unwrap_err();
    let words = match is_checked() {
        true => "index out of bounds: the len is 3 but the index is 3",
        false => "the simulator",
    };
    assert_says(&error, ErrorKind::Panic, words);
    assert!(is_at(&error.trace()[0], "// out of bounds"), "{error}");
    assert!(is_at(&error.trace()[1], "faulty::element("), "{error}");
}

#[test]
fn a_long_message_is_cut_short() {
    on_threads!(|i| {
        faulty::complain(i);
        i
    });
    let error = run(0..2).unwrap_err();
    assert!(is_at(&error.trace()[0], "größe"), "{error}");
    if is_checked() {
        let text = format!("größe 0x0001 {}\n", "-".repeat(305));
        assert_says(&error, ErrorKind::Panic, &text);
    }
}

#[test]
fn an_overflow_names_the_stack_and_more_can_be_asked_for() {
    on_threads!(|i| {
        if i < 1000 {
            linked::shallow(i)
        } else {
            linked::deep(i - 1000)
        }
    });
    run(0..10).unwrap();
    let error = run(100..101).unwrap_err();
    let words = "stack overflow: the recursion in `shallow` needs more than its 4096 bytes";
    assert_says(&error, ErrorKind::Panic, words);
    assert!(is_at(&error.trace()[0], "linked::shallow("), "{error}");
    run(1100..1101).unwrap();
    let error = run(100_000..100_032).unwrap_err();
    assert_says(&error, ErrorKind::Panic, "`deep` needs more than its 16384");
}

#[test]
fn a_race_is_reported_at_the_linked_lines() -> Result<()> {
    #[kernel]
    fn racy(numbers: &mut [u32]) {
        faulty::set_first(numbers, thread_idx().x + 1);
    }

    let device = Simulator::new().checks(true).open()?;
    let mut numbers = device.zeros(1)?;
    racy::launch(&device, Grid::new(1, 2), &mut numbers)?;
    let error = numbers.to_vec().unwrap_err();
    assert_says(&error, ErrorKind::DataRace, "the buffer `numbers`");
    let [.., inner, outer, kernel] = error.trace() else {
        panic!("{error}");
    };
    assert_eq!([inner.function, outer.function], ["put", "set_first"]);
    assert!(is_at(inner, "// races"), "{error}");
    assert!(is_at(outer, "// leads to the race"), "{error}");
    assert!(is_at(kernel, "faulty::set_first("), "{error}");
    Ok(())
}

#[test]
fn what_the_device_would_get_wrong_is_refused() {
    #[kernel]
    fn refused(#[comptime] case: usize) {
        match case {
            0 => _ = faulty::two_faced(&faulty::TwoFaced { value: 1 }),
            1 => faulty::only_on_host(),
            _ => _ = faulty::process(),
        }
    }

    let causes = [
        "`linked::faulty::two_faced` takes or returns other types on the device",
        "is in the host's build of its crate, but not in the device's",
        "needs `getpid`, which the device does not have",
    ];
    for (case, words) in causes.into_iter().enumerate() {
        let error = refused::compile(Arch::SM_90, case).unwrap_err();
        assert_says(&error, ErrorKind::Compile, words);
    }
}

#[test]
#[ignore = "needs WARPSMITH_LLVM to be older than rustc's"]
fn newer_bitcode_is_refused() {
    on_threads!(|i| { linked::step(i) });
    let error = run(0..1).unwrap_err();
    assert_says(&error, ErrorKind::Compile, "help: set WARPSMITH_LLVM");
}
