//! The methods that see parts of a slice as arrays, whose length is their const argument.

use super::Found;
use crate::eval::{Address, Evaluator, Flow, Place, Slice, Value};
use crate::ir::Num;
use crate::name::{Outline, Ty};
use crate::types::{Kind, PointerKind, Type};
use std::sync::Arc;
use warpsmith_tree::Operator;

/// The const argument `N` of a function, from its result: a `[T; N]` or `[[T; N]]`, perhaps behind
/// a reference, in an option or in a tuple; or else an iterator with that argument.
pub(super) fn array_length(function: &str, result: Ty) -> Option<u64> {
    let is_last = function.starts_with("split_last") || function.starts_with("as_rchunks");
    let inner = match &result.outline {
        Outline::Array(_, length) => return Some(*length),
        Outline::Other => return result.text.parse().ok(),
        Outline::Reference { pointee: inner, .. } | Outline::Slice(inner) => inner,
        Outline::Tuple(parts) if is_last => parts.last()?,
        Outline::Tuple(parts) => parts.first()?,
        Outline::Path(path) => path.arguments.last()?,
        _ => return None,
    };
    array_length(function, inner)
}

impl Evaluator<'_> {
    /// `name` is without its `_mut`.
    pub(super) fn chunk_method(
        &mut self,
        name: &str,
        slice: &Slice,
        size: u64,
        kind: PointerKind,
    ) -> Found {
        let reference = |place| Value::pointer(place, kind);
        let is_at_back = name.contains("last") || name == "as_rchunks";
        let in_order = |taken, rest| match is_at_back {
            true => Value::tuple([rest, taken].map(reference)),
            false => Value::tuple([taken, rest].map(reference)),
        };
        let length = Num::usize(size);
        Ok(Some(match name {
            "first_chunk" | "last_chunk" | "split_first_chunk" | "split_last_chunk"
            | "as_array" => {
                let fits = match name {
                    "as_array" => self.ir.equal(length, slice.length),
                    _ => self.ir.at_most(length, slice.length),
                };
                let found = |this: &mut Self| {
                    let [taken, rest] = this.divide(slice, length, is_at_back);
                    let chunk = this.as_array(&taken, false)?;
                    Ok(Value::some(match name.starts_with("split") {
                        true => in_order(chunk, rest),
                        false => reference(chunk),
                    }))
                };
                self.branch(fits, found, |_| Ok(Value::none(Type::Unknown)))?
            }
            "as_chunks" | "as_rchunks" | "as_chunks_unchecked" => {
                if size == 0 {
                    return self.refuse("chunk size must be non-zero");
                }
                let count = self.ir.binary(Operator::Div, slice.length, length);
                let used = self.ir.mul(count, length);
                let [taken, rest] = self.divide(slice, used, is_at_back);
                let first = self.address(&taken)?;
                let ty = Type::Array(Arc::new(first.ty.clone()), size);
                let chunks = Place::slice_at(Address { ty, ..first }, count);
                match name {
                    "as_chunks_unchecked" => reference(chunks),
                    _ => in_order(chunks, rest),
                }
            }
            "array_windows" => {
                let whole = reference(Place::Slice(slice.clone().into()));
                self.library("iter", "array_windows", vec![whole, length.into()], None)?
            }
            _ => return Ok(None),
        }))
    }

    /// So many elements from one end of a slice, which has them, and the rest.
    fn divide(&mut self, slice: &Slice, count: Num, is_at_back: bool) -> [Place; 2] {
        let left = self.ir.sub(slice.length, count);
        let [taken, rest] = match is_at_back {
            true => [left, Num::usize(0)],
            false => [Num::usize(0), count],
        };
        [
            self.subslice(slice, taken, count),
            self.subslice(slice, rest, left),
        ]
    }

    /// A slice of known length as an array: a copy of it, or the same memory.
    pub fn as_array(&mut self, place: &Place, copy: bool) -> Flow<Place> {
        let slice = self.as_slice(place)?;
        let length = self.known(&slice.length.into(), "the length of this slice")?;
        if copy && !matches!(self.resolve(slice.base.clone()), Place::Memory(_)) {
            let elements = (0..length).map(|index| {
                self.element(&slice, Num::usize(index))
                    .and_then(|element| self.read(&element))
            });
            let array = Value::record(Kind::Array, elements.collect::<Flow<_>>()?);
            return self.temporary(array);
        }
        let first = self.address(place)?;
        Ok(Place::Memory(Address {
            ty: Type::Array(Arc::new(first.ty.clone()), length),
            ..first
        }))
    }
}
