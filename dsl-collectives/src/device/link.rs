//! A block's steps between two peers: receive, reduce, keep and send, in one pass over the data.

use super::fifo::Fifo;
use super::ll;
use super::ll::{Pair, Parcel};
use super::reduction::Reduction;
use super::session::{Outcome, Session, agree};
use super::span::{Quad, Span, assign, fold, quads, registers, unit_len};
use super::step::{LINE_UNITS, SLOTS_PER_STEP, Step};
use warpsmith_core::Pod;
use warpsmith_device::{block, shared_array};
use warpsmith_macros::device;

/// How a [`Channel`](crate::Channel) hands data to the next rank.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// Through a FIFO of slots, with a fence for each. It carries any amount, at full bandwidth.
    Fifo,
    /// NCCL's LL (low-latency) protocol: a flag in every word, and no fence. It has a third of the
    /// latency, and takes twice the bytes. All that a rank receives in one launch must fit in 2
    /// MiB, shared equally among the blocks.
    #[doc(alias("LL", "NCCL_PROTO_LL"))]
    Flagged,
}

#[device]
pub struct Link<'a> {
    pub session: Session<'a>,
    route: Route<'a>,
    /// Hashes of the sizes of the steps that it has received, and of those that it has sent.
    tallies: [u32; 2],
}

#[device]
enum Route<'a> {
    Fifo {
        incoming: Fifo<'a>,
        outgoing: Fifo<'a>,
    },
    Ll {
        from: u32,
        incoming: LlEnd,
        outgoing: LlEnd,
    },
}

/// One end of a link in the LL buffer.
#[device]
#[derive(Clone, Copy)]
struct LlEnd {
    /// Where its next parcel goes.
    next: *mut Pair,
    pairs_left: usize,
}

#[device]
impl LlEnd {
    /// The next parcel, of so many units with so many quads in each.
    fn take(&mut self, units: usize, quads: usize, flag: u32) -> Parcel {
        let pairs = ll::pairs(units, quads);
        assert!(
            pairs <= self.pairs_left,
            "these steps carry more than `Protocol::Flagged` has room for: use `Protocol::Fifo`"
        );
        let start = self.next;
        self.next = start.wrapping_add(pairs);
        self.pairs_left -= pairs;
        Parcel {
            start,
            units: units as u32,
            flag,
        }
    }
}

#[device]
impl<'a> Link<'a> {
    /// # Safety
    /// The block has no other link to these peers, and no other block has this channel to them in
    /// the same direction.
    pub unsafe fn new(
        session: Session<'a>,
        protocol: Protocol,
        channel: usize,
        (from, to): (Option<u32>, Option<u32>),
    ) -> Self {
        let endpoint = session.endpoint;
        let route = match protocol {
            // SAFETY: the caller vouches for it.
            Protocol::Fifo => unsafe {
                let incoming = Fifo::new(endpoint, channel, from, false);
                Route::Fifo {
                    incoming,
                    outgoing: Fifo::new(endpoint, channel, to, true),
                }
            },
            Protocol::Flagged => {
                let share = ll_share(endpoint.geometry.ll_pairs, block::count() as u32);
                let end = |region| LlEnd {
                    next: session.ll_half(region).wrapping_add(channel * share),
                    pairs_left: share,
                };
                let from = from.unwrap_or(0);
                let to = to.unwrap_or(0);
                Route::Ll {
                    from,
                    incoming: end(endpoint.region()),
                    outgoing: end(endpoint.peer(to)),
                }
            }
        };
        Self {
            session,
            route,
            tallies: [0; 2],
        }
    }

    /// This block's link in the ring.
    ///
    /// # Safety
    /// The block has no other link.
    pub unsafe fn in_ring(session: Session<'a>, protocol: Protocol) -> Self {
        let endpoint = session.endpoint;
        let ranks = session.endpoint.geometry.ranks;
        // SAFETY: a launch has no more blocks than channels.
        unsafe {
            Self::new(
                session,
                protocol,
                block::index(),
                (Some(endpoint.behind(1)), Some(endpoint.behind(ranks - 1))),
            )
        }
    }

    /// The most elements that a step can have, if each is sent as a `Wire`.
    pub fn step_len<T, Wire>(&self) -> usize {
        let geometry = self.session.endpoint.geometry;
        let widest = quads::<T, Wire>().max(quads::<T, T>());
        unit_len::<T>()
            * match self.route {
                Route::Fifo { .. } => {
                    SLOTS_PER_STEP
                        * (geometry.slot_quads as usize / widest / LINE_UNITS * LINE_UNITS)
                }
                Route::Ll { .. } => geometry.ll_pairs as usize,
            }
    }

    /// The most that the next step can have.
    pub fn room<T, Wire>(&self) -> usize {
        let Route::Ll {
            incoming, outgoing, ..
        } = self.route
        else {
            return self.step_len::<T, Wire>();
        };
        let pairs = incoming
            .pairs_left
            .min(outgoing.pairs_left)
            .saturating_sub(ll::pairs(1, 1));
        pairs / ll::pairs(1, quads::<T, Wire>().max(quads::<T, T>())) * unit_len::<T>()
    }

    /// Checks, with one more step, that this block has received just the steps that were sent to
    /// it.
    pub fn settle(&mut self) -> Outcome {
        let [received, sent] = self.tallies;
        let words = shared_array::<[u32; 4], 2>();
        if block::thread_rank() == 0 {
            words[0] = [sent, !sent, sent, !sent];
        }
        agree(Ok(()))?;
        // SAFETY: the block has both to itself.
        let [ours, theirs] =
            [0, 1].map(|word| unsafe { Span::new(words[word].as_mut_ptr().cast_const(), 4) });
        self.send(ours).and_then(|()| self.recv(theirs))?;
        let ring = self.session.endpoint;
        let expected = [received, !received, received, !received];
        assert!(
            block::thread_rank() != 0 || words[1] == expected,
            "rank {} did not receive the steps that rank {} sent: they differ in number, length or type",
            ring.behind(0),
            ring.behind(1)
        );
        Ok(())
    }

    pub fn send<T: Pod>(&mut self, source: Span<T>) -> Outcome {
        let step = Step {
            receives: 0,
            source: Some(source),
            target: None,
            sends: quads::<T, T>(),
            len: source.len,
        };
        self.step(step, step.sends, |_, own, _, result| assign(result, own))
    }

    pub fn copy_send<T: Pod>(&mut self, source: Span<T>, target: Span<T>) -> Outcome {
        let len = source.len.min(target.len);
        let sends = quads::<T, T>();
        let step = Step {
            receives: 0,
            source: Some(source),
            target: Some(target),
            sends,
            len,
        };
        self.step(step, sends, |_, own, _, result| assign(result, own))
    }

    pub fn recv_copy_send<T: Pod>(&mut self, target: Span<T>) -> Outcome {
        self.receive(target, quads::<T, T>())
    }

    pub fn recv<T: Pod>(&mut self, target: Span<T>) -> Outcome {
        self.receive(target, 0)
    }

    fn receive<T: Pod>(&mut self, target: Span<T>, sends: usize) -> Outcome {
        let step = Step {
            receives: quads::<T, T>(),
            source: None,
            target: Some(target),
            sends,
            len: target.len,
        };
        self.step(step, step.receives, |received, _, _, result| {
            assign(result, received)
        })
    }

    /// Starts a reduction.
    pub fn reduce_send<T: Pod, R: Reduction<T>>(
        &mut self,
        source: Span<T>,
        reduction: &R,
    ) -> Outcome {
        self.reduce_step(false, source, None, quads::<T, R::Partial>(), reduction)
    }

    pub fn recv_reduce_send<T: Pod, R: Reduction<T>>(
        &mut self,
        source: Span<T>,
        reduction: &R,
    ) -> Outcome {
        self.reduce_step(true, source, None, quads::<T, R::Partial>(), reduction)
    }

    /// Ends a reduction.
    pub fn recv_reduce_copy<T: Pod, R: Reduction<T>>(
        &mut self,
        source: Span<T>,
        target: Span<T>,
        reduction: &R,
    ) -> Outcome {
        self.reduce_step(true, source, Some(target), 0, reduction)
    }

    /// Ends a reduction, and passes its result on.
    pub fn recv_reduce_copy_send<T: Pod, R: Reduction<T>>(
        &mut self,
        source: Span<T>,
        target: Span<T>,
        reduction: &R,
    ) -> Outcome {
        self.reduce_step(true, source, Some(target), quads::<T, T>(), reduction)
    }

    fn reduce_step<T: Pod, R: Reduction<T>>(
        &mut self,
        receives: bool,
        source: Span<T>,
        target: Option<Span<T>>,
        sends: usize,
        reduction: &R,
    ) -> Outcome {
        let ranks = self.session.endpoint.geometry.ranks;
        let len = target.map_or(source.len, |target| target.len.min(source.len));
        let step = Step {
            receives: if receives {
                quads::<T, R::Partial>()
            } else {
                0
            },
            source: Some(source),
            target,
            sends,
            len,
        };
        let made = if target.is_some() {
            quads::<T, T>()
        } else {
            sends
        };
        self.step(step, made, |received, own, len, result| {
            assign(
                result,
                fold(
                    (reduction, ranks),
                    (receives.then_some(received), own, len),
                    target.is_some(),
                ),
            );
        })
    }

    /// `make` gives a unit's `made` quads from those received and the rank's own, of which so many
    /// elements are real. The step ends with a block barrier.
    fn step<T: Pod>(
        &mut self,
        step: Step<T>,
        made: usize,
        make: impl Fn(&[Quad], &[Quad], usize, &mut [Quad]),
    ) -> Outcome {
        let make = |received: &[Quad], own: &[Quad], len| {
            let result = registers(made);
            make(received, own, len, result);
            &*result
        };
        #[unroll]
        for (tally, quads) in self.tallies.iter_mut().zip([step.receives, step.sends]) {
            if quads > 0 {
                *tally = ((*tally + 1) * 0x0100_0193) ^ (step.len * size_of::<T>() * quads) as u32;
            }
        }
        match &mut self.route {
            Route::Fifo { incoming, outgoing } => {
                step.through_fifos(self.session, incoming, outgoing, &make)
            }
            Route::Ll {
                from,
                incoming,
                outgoing,
            } => {
                let flag = self.session.flag();
                let parcels = [
                    incoming.take(step.units(), step.receives, flag),
                    outgoing.take(step.units(), step.sends, flag),
                ];
                agree(step.through_parcels(self.session, *from, parcels, &make))
            }
        }
    }
}

/// How many pairs of the LL buffer each of some blocks has. It is a whole number of lines.
#[device]
pub fn ll_share(pairs: u32, blocks: u32) -> usize {
    (pairs / blocks / 8 * 8) as usize
}
