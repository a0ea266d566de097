//! Arrays in shared memory.

use super::memory::WIDEST;
use super::{Address, Counting, Evaluator, Flow, Place, Value};
use crate::SharedArray;
use crate::ir::{ENTRY, Num, Operand};
use crate::types::{Scalar, Space, Type};

/// The most that a kernel can declare. Arrays that take more are *pooled* at the start of dynamic
/// shared memory.
const MAX_STATIC_BYTES: u64 = 48 << 10;
const DYNAMIC: &str = "dynamic_shared";
/// The one array that holds those of every phase.
const PHASES: &str = "phases";

/// How much of that array the phase that is running uses, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Phase {
    /// Where its own arrays end, and so where an inner phase's start.
    taken: u64,
    /// Where those of its inner phases have ended too. Its next array goes above, since a loop
    /// can run them again.
    peak: u64,
}

impl Phase {
    fn up_to(bytes: u64) -> Self {
        Self {
            taken: bytes,
            peak: bytes,
        }
    }
}
const DYNAMIC_ALIGN: u64 = 128;

pub struct Array {
    /// 0 for dynamic shared memory.
    bytes: u64,
    align: u64,
    pub label: SharedArray,
    /// It is defined once all the arrays are known.
    pointer: Operand,
    /// The depth of the call that asked the library for it.
    depth: usize,
}

impl Array {
    fn is_dynamic(&self) -> bool {
        self.label.symbol == DYNAMIC
    }

    fn offset_after(&self, end: u64) -> u64 {
        end.min(u64::MAX / 2).next_multiple_of(self.align)
    }
}

/// The order in which the arrays lie: the most aligned first, which leaves the least padding.
fn in_order(arrays: &[Array]) -> impl Iterator<Item = &Array> {
    let mut sorted = Vec::from_iter(arrays);
    sorted.sort_by_key(|array| std::cmp::Reverse(array.align.max(WIDEST)));
    sorted.into_iter()
}

impl Evaluator<'_> {
    /// The first of `length` new elements in shared memory.
    pub fn allocate_shared(&mut self, element: Type, length: u64, align: u64) -> Address {
        let bytes = element.size().saturating_mul(length);
        let symbol = format!("shared{}", self.memory.shared.len());
        let align = element
            .align()
            .max(align)
            .max(if bytes >= WIDEST { WIDEST } else { 1 });
        // `shared_array` asks for one whole array.
        let element_bytes = match &element {
            Type::Array(inner, _) if length == 1 => inner.size(),
            element => element.size(),
        };
        let address = match self.memory.phase {
            None => self.list_shared(symbol, (bytes, align), element, element_bytes),
            Some(phase) => self.allocate_in_phase(phase.peak, (bytes, align), element),
        };
        self.leased(address)
    }

    fn allocate_in_phase(&mut self, taken: u64, (bytes, align): (u64, u64), ty: Type) -> Address {
        let is_phases = |array: &Array| array.label.symbol == PHASES;
        let index = self
            .memory
            .shared
            .iter()
            .position(is_phases)
            .unwrap_or_else(|| {
                self.list_shared(PHASES.into(), (0, 1), Type::Scalar(Scalar::U8), 1);
                self.memory.shared.len() - 1
            });
        let offset = taken.min(1 << 30).next_multiple_of(align);
        let end = offset.saturating_add(bytes);
        let array = &mut self.memory.shared[index];
        array.label.name = Some(PHASES);
        array.bytes = array.bytes.max(end);
        array.align = array.align.max(align);
        let start = array.pointer;
        self.memory.phase = Some(Phase::up_to(end));
        let pointer = self.ir.define(format_args!(
            "getelementptr i8, ptr addrspace(3) {start}, i64 {offset}"
        ));
        Address::new(pointer, Space::Shared, align, ty)
    }

    /// Calls a closure, and then takes back the shared memory that it has allocated.
    pub fn shared_phase(&mut self, work: Value) -> Flow<Value> {
        let work = self.temporary(work)?;
        let outer = self.memory.phase;
        let leases = self.memory.leases;
        self.memory.phase = Some(Phase::up_to(outer.unwrap_or_default().taken));
        let result = self.apply(&work, Vec::new());
        let peak = self.memory.phase.unwrap_or_default().peak;
        self.memory.phase = outer.map(|outer| Phase {
            peak: outer.peak.max(peak),
            ..outer
        });
        let result = result?;
        if self.keeps_lease(leases) || self.holds_lease(&result, leases) {
            return self.refuse(
                "a shared array or a register slice outlives the phase that made it, and a later phase would get its memory\n  \
                 help: make it before the phase",
            );
        }
        Ok(result)
    }

    pub fn dynamic_shared(&mut self, element: Type) -> Flow<Address> {
        if element.align() > DYNAMIC_ALIGN {
            return self.refuse(format!(
                "dynamic shared memory is aligned to {DYNAMIC_ALIGN} bytes, and this type needs {}",
                element.align()
            ));
        }
        let element_bytes = element.size();
        Ok(Address {
            align: DYNAMIC_ALIGN,
            ..self.list_shared(DYNAMIC.into(), (0, 1), element, element_bytes)
        })
    }

    pub fn pooled_bytes(&mut self) -> Num {
        Num {
            ty: Scalar::U32,
            operand: *self
                .memory
                .pooled_bytes
                .get_or_insert_with(|| self.ir.register()),
        }
    }

    fn list_shared(
        &mut self,
        symbol: String,
        (bytes, align): (u64, u64),
        ty: Type,
        element_bytes: u64,
    ) -> Address {
        let pointer = self.ir.global_register();
        // Until a variable holds it, the kernel's own line says most.
        let at = self
            .ir
            .sites
            .trace(self.ir.here)
            .pop()
            .unwrap_or(self.ir.here.frame);
        let label = SharedArray {
            symbol,
            name: None,
            at,
            element_bytes,
        };
        self.memory.shared.push(Array {
            bytes,
            align,
            label,
            pointer,
            depth: self.calls.len().saturating_sub(1),
        });
        Address::new(pointer, Space::Shared, align, ty)
    }

    /// The size of the arrays, with their padding.
    pub(super) fn shared_bytes(&self) -> u64 {
        in_order(&self.memory.shared).fold(0, |end, array| {
            array.offset_after(end).saturating_add(array.bytes)
        })
    }

    /// Gives a kernel that counts warps its roll call, if it can fail and there is sure to be room.
    pub(super) fn allocate_roll_call(&mut self) {
        let threads = self.lessons.max_threads.unwrap_or(1024);
        let room =
            (self.request.arch.max_shared_array_bytes() as u64).saturating_sub(self.shared_bytes());
        if self.counting == Counting::Warps
            && !self.reports.panics.is_empty()
            && threads + DYNAMIC_ALIGN <= room
            && !self.memory.shared.iter().any(Array::is_dynamic)
        {
            let symbol = "roll_call".to_owned();
            self.memory.roll_call =
                Some(self.list_shared(symbol, (threads, 1), Type::Scalar(Scalar::U8), 1));
        }
    }

    /// Defines each array's address, and gives how many bytes are pooled. The simulator's checks
    /// need the arrays apart.
    pub(super) fn place_shared_arrays(&mut self) -> u64 {
        let is_pooled = self.shared_bytes() > MAX_STATIC_BYTES && !self.request.checked;
        let pooled_bytes = if is_pooled {
            self.shared_bytes()
                .min(1 << 30)
                .next_multiple_of(DYNAMIC_ALIGN)
        } else {
            0
        };
        self.ir.current = ENTRY;
        let mut end = 0;
        let mut dynamic_align = None;
        for array in in_order(&self.memory.shared) {
            let Array {
                bytes,
                align,
                pointer,
                label: SharedArray { symbol, .. },
                ..
            } = array;
            let (base, offset) = if array.is_dynamic() {
                (DYNAMIC, pooled_bytes)
            } else if is_pooled {
                let offset = array.offset_after(end);
                end = offset.saturating_add(*bytes);
                (DYNAMIC, offset)
            } else {
                // LLVM's array lengths are 32 bits. The launch refuses anything near that.
                let bytes = bytes.clamp(&1, &(1 << 30));
                self.ir.global(format_args!(
                    "@{symbol} = internal addrspace(3) global [{bytes} x i8] undef, align {align}"
                ));
                (symbol.as_str(), 0)
            };
            if base == DYNAMIC {
                dynamic_align = dynamic_align.max(Some(DYNAMIC_ALIGN.max(*align)));
            }
            self.ir.emit(format_args!(
                "{pointer} = getelementptr i8, ptr addrspace(3) @{base}, i64 {offset}"
            ));
        }
        if let Some(align) = dynamic_align {
            self.ir.global(format_args!(
                "@{DYNAMIC} = external addrspace(3) global [0 x i8], align {align}"
            ));
        }
        if let Some(register) = self.memory.pooled_bytes {
            self.ir
                .emit(format_args!("{register} = add i32 {pooled_bytes}, 0"));
        }
        pooled_bytes
    }

    /// Names a shared array after the first variable that holds it, in the function that asked for
    /// it or a caller.
    pub(super) fn name_shared(&mut self, local: warpsmith_tree::Local, value: &Value) {
        let Some(mut place) = value
            .referent()
            .filter(|_| !self.in_library())
            .map(|pointer| &pointer.place)
        else {
            return;
        };
        if let Place::Slice(slice) = place {
            place = &slice.base;
        }
        let Place::Memory(Address {
            pointer,
            space: Space::Shared,
            ..
        }) = place
        else {
            return;
        };
        let name = self.instance().tree.names[local as usize].as_str();
        let depth = self.calls.len();
        let is_this = |array: &&mut Array| {
            array.pointer == *pointer && array.label.name.is_none() && depth <= array.depth
        };
        if let Some(array) = self.memory.shared.iter_mut().rfind(is_this) {
            (array.label.name, array.label.at) = (Some(name), self.ir.here.frame);
        }
    }
}
