//! A thread's `wgmma` in flight, and the checks that nothing touches their registers.
//!
//! A product is computed when it is started. Each sum's register gets the product's number in its
//! unused high half, which copies of it keep. So any other use can tell whether that product has
//! been waited for.

use crate::check::{Channel, Witness};
use crate::fault::Faulty;
use crate::program::{Products, Reg, Registers, Wgmma};
use crate::{Fault, FaultKind};
use std::collections::VecDeque;

const MARK: u64 = 0xacc << 52;
const NUMBERS: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Flights {
    /// Oldest first.
    pending: VecDeque<Flight>,
    started: u64,
    /// How many groups.
    pub committed: u64,
    /// Since its last wait.
    has_fenced: bool,
}

#[derive(Clone)]
struct Flight {
    number: u64,
    group: u64,
    op: usize,
    accumulators: usize,
    /// The registers of A, with their values.
    words: Vec<(Reg, u32)>,
}

/// The product that last wrote a value, modulo [`NUMBERS`].
fn number(word: u64) -> Option<u64> {
    (word >> 52 == MARK >> 52).then_some((word >> 32) % NUMBERS)
}

impl Flight {
    fn fault(&self, what: &str, witness: &Witness) -> Box<Fault> {
        let mut fault = Fault::new(
            FaultKind::DataRace,
            format!("{what} while its `wgmma` is in flight"),
        )
        .with_help("commit the product and `wgmma::wait` for it first, or use `TiledMma::overlap`");
        fault.parties.push(witness.party(self.op));
        fault
    }
}

impl Flights {
    fn writer(&self, word: u64) -> Option<&Flight> {
        let number = number(word)?;
        self.pending.iter().rfind(|flight| flight.number == number)
    }

    #[inline(never)]
    pub fn step(&mut self, step: &Products, r: &Registers, witness: &mut Witness) -> Faulty<()> {
        match step {
            Products::Fence => self.has_fenced = true,
            Products::Commit => self.committed += 1,
            Products::Wait { pending } => {
                self.require_words(r, witness)?;
                let ended = self.committed.saturating_sub(*pending);
                self.pending.retain(|flight| flight.group >= ended);
                self.has_fenced = false;
                witness.learn_ended(Channel::Products, ended);
            }
            Products::Use(reg) => {
                if let Some(flight) = self.writer(r[*reg]) {
                    return Err(flight.fault("an accumulator is read", witness));
                }
            }
            Products::Holds(regs) => self.require_accumulators(regs, r, witness)?,
        }
        Ok(())
    }

    fn require_words(&self, r: &Registers, witness: &Witness) -> Faulty<()> {
        let changed = self.pending.iter().find(|flight| {
            flight
                .words
                .iter()
                .any(|(reg, word)| r[*reg] as u32 != *word)
        });
        changed.map_or(Ok(()), |flight| {
            Err(flight.fault("an operand's register is written", witness))
        })
    }

    /// Fails if only some of a product's accumulators are among these registers, with other values
    /// beside them.
    fn require_accumulators(&self, regs: &[Reg], r: &Registers, witness: &Witness) -> Faulty<()> {
        if regs.iter().all(|reg| number(r[*reg]).is_some()) {
            return Ok(());
        }
        let held = |flight: &Flight| {
            regs.iter()
                .filter(|reg| number(r[**reg]) == Some(flight.number))
                .count()
        };
        let broken = self
            .pending
            .iter()
            .find(|flight| (1..flight.accumulators).contains(&held(flight)));
        broken.map_or(Ok(()), |flight| {
            Err(flight.fault("an accumulator is written", witness))
        })
    }

    /// Notes the start of a product, and gives the mark for its accumulators.
    pub fn start(
        &mut self,
        op: usize,
        product: &Wgmma,
        r: &Registers,
        witness: &Witness,
    ) -> Faulty<u64> {
        self.require_words(r, witness)
            .and_then(|()| self.require_accumulators(&product.accumulators, r, witness))?;
        if !self.has_fenced
            && product
                .accumulators
                .iter()
                .any(|reg| number(r[*reg]).is_none())
        {
            let fault = Fault::new(
                FaultKind::DataRace,
                "a `wgmma` has no fence since its accumulators were written, so it may not see them",
            );
            return Err(fault.with_help("call `wgmma::fence` before each group of products"));
        }
        let words = if product.a.regs.len() > 1 {
            &product.a.regs[..]
        } else {
            &[]
        };
        let number = self.started % NUMBERS;
        let words = words.iter().map(|reg| (*reg, r[*reg] as u32)).collect();
        self.pending.push_back(Flight {
            number,
            group: self.committed,
            op,
            accumulators: product.accumulators.len(),
            words,
        });
        self.started += 1;
        Ok(MARK | number << 32)
    }
}
