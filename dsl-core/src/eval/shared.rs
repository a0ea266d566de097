//! Arrays in shared memory.

use super::memory::WIDEST;
use super::{Address, Evaluator, Flow, Place, Value};
use crate::SharedArray;
use crate::ir::Operand;
use crate::types::{Space, Type};

pub struct Array {
    /// 0 for dynamic shared memory.
    pub bytes: u64,
    pub align: u64,
    pub label: SharedArray,
    pointer: Operand,
    /// The depth of the call that asked the library for it.
    depth: usize,
}

impl Evaluator<'_> {
    /// The first of `length` new elements in shared memory.
    pub fn allocate_shared(&mut self, element: Type, length: u64, align: u64) -> Address {
        // LLVM's array lengths are 32 bits. The launch refuses anything near that.
        let bytes = element.size().saturating_mul(length);
        let symbol = format!("shared{}", self.memory.numbered);
        let align = element.align().max(align).max(if bytes >= WIDEST { WIDEST } else { 1 });
        self.memory.numbered += 1;
        self.ir.global(format_args!(
            "@{symbol} = internal addrspace(3) global [{} x i8] undef, align {align}",
            bytes.clamp(1, 1 << 30)
        ));
        // `shared_array` asks for one whole array.
        let element_bytes = match &element {
            Type::Array(inner, _) if length == 1 => inner.size(),
            element => element.size(),
        };
        let address = self.list_shared(symbol, (bytes, align), element, element_bytes);
        self.leased(address)
    }

    pub fn dynamic_shared(&mut self, element: Type) -> Flow<Address> {
        const ALIGN: u64 = 128;
        if element.align() > ALIGN {
            return self.refuse(format!(
                "dynamic shared memory is aligned to {ALIGN} bytes, and this type needs {}",
                element.align()
            ));
        }
        self.ir.declare(format!("@dynamic_shared = external addrspace(3) global [0 x i8], align {ALIGN}"));
        let element_bytes = element.size();
        Ok(Address { align: ALIGN, ..self.list_shared("dynamic_shared".into(), (0, 1), element, element_bytes) })
    }

    fn list_shared(&mut self, symbol: String, (bytes, align): (u64, u64), ty: Type, element_bytes: u64) -> Address {
        let address = self.symbol(&format!("@{symbol}"), Space::Shared, align, ty);
        // Until a variable holds it, the kernel's own line says most.
        let at = self.ir.sites.trace(self.ir.here).pop().unwrap_or(self.ir.here.frame);
        let (label, depth) = (SharedArray { symbol, name: None, at, element_bytes }, self.calls.len() - 1);
        self.memory.shared.push(Array { bytes, align, label, pointer: address.pointer, depth });
        address
    }

    /// Names a shared array after the first variable that holds it, in the function that asked for it or a caller.
    pub(super) fn name_shared(&mut self, local: warpsmith_tree::Local, value: &Value) {
        let Some(mut place) = value.referent().filter(|_| !self.in_library()).map(|pointer| &pointer.place) else {
            return;
        };
        if let Place::Slice(slice) = place {
            place = &slice.base;
        }
        let Place::Memory(Address { pointer, space: Space::Shared, .. }) = place else { return };
        let (name, depth) = (self.instance().tree.names[local as usize].as_str(), self.calls.len());
        let is_this =
            |array: &&mut Array| array.pointer == *pointer && array.label.name.is_none() && depth <= array.depth;
        if let Some(array) = self.memory.shared.iter_mut().rfind(is_this) {
            (array.label.name, array.label.at) = (Some(name), self.ir.here.frame);
        }
    }
}
