//! Faults that would hang a GPU or destroy its context.

use crate::barrier::one_block_leaves;
use crate::fails;
use warpsmith::prelude::*;

const STORE_LINE: u32 = line!() + 5;
#[kernel]
unsafe fn poke(values: &mut [u32], index: usize, in_shared: bool) {
    let target = if in_shared { &mut shared_array::<u32, 4>()[..] } else { values };
    // SAFETY: the caller answers for the index.
    unsafe { ptx!("st.u32 [{}], 1;", in(reg) target.as_mut_ptr().wrapping_add(index)) };
}

#[test]
fn an_access_outside_an_allocation_is_refused_at_its_line() {
    let device = Device::simulator().unwrap();
    let mut values = device.zeros::<u32>(4).unwrap();
    for (index, in_shared) in [(4, false), (usize::MAX, false), (4, true)] {
        // SAFETY: the simulator makes no access that it refuses.
        unsafe { poke::launch(&device, Grid::new(1, 1), &mut values, index, in_shared) }.unwrap();
        let error = fails(values.to_vec(), ErrorKind::Fault, &["kernel `poke` failed", "write of 4 bytes"]);
        assert_eq!((error.trace()[0].file, error.trace()[0].line), (file!(), STORE_LINE));
    }
    // SAFETY: this one is inside.
    unsafe { poke::launch(&device, Grid::new(1, 1), &mut values, 3, false) }.unwrap();
    assert_eq!(values.to_vec().unwrap(), [0, 0, 0, 1]);
}

#[test]
fn a_deadlock_is_reported_with_where_each_group_waits() {
    let device = Device::simulator().unwrap();
    let barrier = GlobalBarrier::new(&device).unwrap();
    one_block_leaves::launch(&device, Grid::new(3, 8).cooperative(), &barrier).unwrap();
    fails(
        device.synchronize(),
        ErrorKind::Deadlock,
        &["deadlock", "block barrier", "in `wait`", "in `one_block_leaves`"],
    );
    one_block_leaves::launch(&device, Grid::new(1, 8).cooperative(), &barrier).unwrap();
    device.synchronize().unwrap();
}
