//! The collectives, as steps round a ring. Each block runs one on its own piece of the data.

use super::link::{Link, Protocol};
use super::reduction::Reduction;
use super::session::{Outcome, Session};
use super::span::{Span, fold, quads, registers, unit_len};
use super::step::LINE_UNITS;
use warpsmith_core::Pod;
use warpsmith_device::block;
use warpsmith_macros::device;

/// The length of each of so many parts that together cover `len` elements.
#[device]
pub fn share<T>(len: usize, parts: usize) -> usize {
    len.div_ceil(parts)
        .next_multiple_of(LINE_UNITS * unit_len::<T>())
}

/// These need at least two ranks. `behind(hops)` is the rank so many places before this one.
#[device]
impl Link<'_> {
    /// Each rank's chunk goes round once to be reduced, ending at that rank, and once more to be
    /// copied.
    pub fn all_reduce<T: Pod, R: Reduction<T>>(
        &mut self,
        input: Span<T>,
        output: Span<T>,
        reduction: &R,
    ) -> Outcome {
        let ring = self.session.endpoint;
        let ranks = self.session.endpoint.geometry.ranks;
        let mut start = 0;
        while start < input.len {
            let len =
                share::<T>(input.len - start, ranks as usize).min(self.step_len::<T, R::Partial>());
            let chunk =
                |data: Span<T>, hops| data.part(start + ring.behind(hops) as usize * len, len);

            self.reduce_send(chunk(input, 1), reduction)?;
            for hops in 2..ranks {
                self.recv_reduce_send(chunk(input, hops), reduction)?;
            }
            self.recv_reduce_copy_send(chunk(input, 0), chunk(output, 0), reduction)?;
            for hops in 1..ranks - 1 {
                self.recv_copy_send(chunk(output, hops))?;
            }
            self.recv(chunk(output, ranks - 1))?;
            start += ranks as usize * len;
        }
        Ok(())
    }

    /// The first half of that. `input` gives the part that is for a rank.
    pub fn reduce_scatter<T: Pod, R: Reduction<T>>(
        &mut self,
        input: impl Fn(u32) -> Span<T>,
        output: Span<T>,
        reduction: &R,
    ) -> Outcome {
        let ring = self.session.endpoint;
        let len = self.step_len::<T, R::Partial>();
        for start in (0..output.len).step_by(len) {
            let chunk = |hops| input(ring.behind(hops)).part(start, len);
            self.reduce_send(chunk(1), reduction)?;
            for hops in 2..ring.geometry.ranks {
                self.recv_reduce_send(chunk(hops), reduction)?;
            }
            self.recv_reduce_copy(chunk(0), output.part(start, len), reduction)?;
        }
        Ok(())
    }

    /// The second half. `output` gives the part that is from a rank.
    pub fn all_gather<T: Pod>(
        &mut self,
        input: Span<T>,
        output: impl Fn(u32) -> Span<T>,
    ) -> Outcome {
        let ring = self.session.endpoint;
        let len = self.step_len::<T, T>();
        for start in (0..input.len).step_by(len) {
            let chunk = |hops| output(ring.behind(hops)).part(start, len);
            self.copy_send(input.part(start, len), chunk(0))?;
            for hops in 1..ring.geometry.ranks - 1 {
                self.recv_copy_send(chunk(hops))?;
            }
            self.recv(chunk(ring.geometry.ranks - 1))?;
        }
        Ok(())
    }

    /// A chain that starts at the root.
    pub fn broadcast<T: Pod>(&mut self, input: Span<T>, output: Span<T>, root: u32) -> Outcome {
        let ring = self.session.endpoint;
        let len = self.step_len::<T, T>();
        for start in (0..output.len).step_by(len) {
            if root == ring.behind(0) {
                self.copy_send(input.part(start, len), output.part(start, len))?;
            } else if root == ring.behind(ring.geometry.ranks - 1) {
                self.recv(output.part(start, len))?;
            } else {
                self.recv_copy_send(output.part(start, len))?;
            }
        }
        Ok(())
    }

    /// A chain that ends at the root.
    pub fn reduce<T: Pod, R: Reduction<T>>(
        &mut self,
        input: Span<T>,
        output: Span<T>,
        root: u32,
        reduction: &R,
    ) -> Outcome {
        let ring = self.session.endpoint;
        let len = self.step_len::<T, R::Partial>();
        for start in (0..input.len).step_by(len) {
            if root == ring.behind(1) {
                self.reduce_send(input.part(start, len), reduction)?;
            } else if root == ring.behind(0) {
                self.recv_reduce_copy(input.part(start, len), output.part(start, len), reduction)?;
            } else {
                self.recv_reduce_send(input.part(start, len), reduction)?;
            }
        }
        Ok(())
    }

    /// Sends one span while it receives another. Either may be empty, and they may be the same.
    pub fn exchange<T: Pod>(&mut self, input: Span<T>, output: Span<T>) -> Outcome {
        let len = self.step_len::<T, T>();
        for start in (0..input.len.max(output.len)).step_by(len) {
            self.send(input.part(start, len))?;
            self.recv(output.part(start, len))?;
        }
        Ok(())
    }
}

/// The ranks pair off in turns, as in a tournament, and swap parts. So it also works in place.
///
/// # Safety
/// The block has no link.
#[device]
pub unsafe fn all_to_all<T: Pod>(
    session: Session,
    parts: impl Fn(u32) -> (Span<T>, Span<T>),
) -> Outcome {
    let ranks = session.endpoint.geometry.ranks;
    for turn in 0..ranks {
        let peer = (turn + ranks - session.endpoint.behind(0)) % ranks;
        let (input, output) = parts(peer);
        // SAFETY: each turn has another peer, and each block its own channel.
        unsafe {
            Link::new(
                session,
                Protocol::Fifo,
                block::index(),
                (Some(peer), Some(peer)),
            )
        }
        .exchange(input, output)?;
    }
    Ok(())
}

/// The reduction of one rank, for some of its units.
#[device]
pub fn reduce_alone<T: Pod>(
    input: Span<T>,
    output: Span<T>,
    reduction: &impl Reduction<T>,
    units: impl Iterator<Item = usize>,
) {
    for unit in units {
        let own = registers(quads::<T, T>());
        input.load(unit, own);
        output.store(
            unit,
            fold((reduction, 1), (None, own, input.len_of(unit)), true),
        );
    }
}
