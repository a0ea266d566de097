//! A grid whose blocks wait for each other.
//!
//! In each round every block writes a value, meets the others at a `GlobalBarrier`, and checks what
//! another block wrote. That only works if all the blocks run at once, which a cooperative launch
//! guarantees. So a grid too large for the device is refused.
//!
//! `cargo run --release --example cooperative_launch`

use warpsmith::prelude::*;

const ROUNDS: u32 = 10;

/// What a block writes in a round.
#[device]
fn greeting(block: u32, round: u32) -> u32 {
    100 * (round + 1) + block
}

#[kernel]
fn exchange(barrier: &GlobalBarrier, mailboxes: &mut [u32]) {
    let position = block_idx();
    let size = grid_dim();
    let thread = thread_idx();
    let blocks = size.x * size.y * size.z;
    let block = (position.z * size.y + position.y) * size.x + position.x;

    for round in 0..ROUNDS {
        // Rounds take turns with two sets of mailboxes, so a fast block cannot overwrite what a
        // slow one is reading.
        let mailboxes = &mut mailboxes[(round % 2 * blocks) as usize..];
        if thread == (Dim3 { x: 0, y: 0, z: 0 }) {
            mailboxes[block as usize] = greeting(block, round);
        }

        barrier.arrive_and_wait();

        let other = (block + 1 + round % (blocks - 1)) % blocks;
        let received = mailboxes[other as usize];
        assert_eq!(received, greeting(other, round));
        if global_thread_index() == 0 {
            println!("round {round}: block {block} read {received} from block {other}");
        }
    }
}

fn main() -> warpsmith::Result<()> {
    let device = Device::open()?;
    let barrier = GlobalBarrier::new(&device)?;
    let mut mailboxes = device.zeros::<u32>(2 * 10_000)?;

    println!(
        "10000 blocks of 1024 threads on {}:",
        device.properties().name
    );
    match exchange::launch(
        &device,
        Grid::new(10_000, 1024).cooperative(),
        &barrier,
        &mut mailboxes,
    ) {
        Err(error) if error.kind() == ErrorKind::CooperativeGridTooLarge => {
            println!("refused as too large: {error}")
        }
        other => other.and_then(|()| device.synchronize())?,
    }

    println!("\n2×2×2 blocks of 32×2×2 threads:");
    exchange::launch(
        &device,
        Grid::new((2, 2, 2), (32, 2, 2)).cooperative(),
        &barrier,
        &mut mailboxes,
    )?;
    device.synchronize()?;
    println!("every block read the right value in all {ROUNDS} rounds");
    Ok(())
}
