//! The functions of [`crate::intrinsics`].

use crate::eval::{Address, Counting, Evaluator, Flow, Place, Stop, Value, flatten, learn};
use crate::ir::Num;
use crate::types::{PointerKind, Scalar, Space};

impl Evaluator<'_> {
    pub fn intrinsic(&mut self, name: &str, arguments: &[Value]) -> Flow<Value> {
        let raw = |address| Value::pointer(Place::Memory(address), PointerKind::Raw);
        Ok(match (name, arguments) {
            ("special_register", [register]) => {
                let register = self.known_string(register)?;
                Num {
                    ty: Scalar::U32,
                    operand: self.ir.call(
                        "i32",
                        &format!("llvm.nvvm.read.ptx.sreg.{register}"),
                        &[],
                    ),
                }
                .into()
            }
            ("shared", [like, length, align]) => {
                let element = self.plain_data(like)?;
                let length = self.known(length, "the length of a shared slice")?;
                let align = self.known(align, "an alignment")?;
                raw(self.allocate_shared(element, length, align))
            }
            ("shared_phase", [work]) => self.shared_phase(work.clone())?,
            ("new_note", []) => {
                self.memory.first_values.push(None);
                Num::usize(self.memory.first_values.len() as u64 - 1).into()
            }
            ("note", [number, value]) => {
                let number = self.known(number, "the choice among disjoint outputs")?;
                let value = self.known(value, "how an output is divided")?;
                let first = *self.memory.first_values[number as usize].get_or_insert(value);
                Num::new(Scalar::U64, first.into()).into()
            }
            ("dynamic_shared", [like]) => raw(self
                .plain_data(like)
                .and_then(|element| self.dynamic_shared(element))?),
            ("registers", [value, length]) => {
                let length = self.known(length, "the length of a register slice")?;
                let array = self.filled_array(value.clone(), length)?;
                let slot = self.stack_slot(self.type_of(&array));
                let slot = self.leased(slot);
                self.store(&slot, &array)?;
                Value::pointer(
                    Place::slice(Place::Memory(slot), Num::usize(0), Num::usize(length)),
                    PointerKind::Mutable,
                )
            }
            ("assume_aligned", [pointer, bytes]) => {
                let address = self.pointed_at(pointer)?;
                let bytes = self.known(bytes, "an alignment")?;
                raw(Address {
                    align: address.align.max(1 << bytes.trailing_zeros().min(16)),
                    ..address
                })
            }
            ("cast_opaque", [pointer, like]) => raw(Address {
                ty: self.pointed_at(like)?.ty,
                ..self.pointed_at(pointer)?
            }),
            ("recast", [values, like]) => {
                let ty = self.plain_data(like)?;
                self.recast(&self.referent_place(values)?, &ty)?
            }
            ("device_size", [like]) => Num::usize(self.pointed_at(like)?.ty.size()).into(),
            ("known_alignment", [pointer]) => Num::usize(self.pointed_at(pointer)?.align).into(),
            ("is_read_only", [pointer]) => Num::bool(self.pointed_at(pointer)?.readonly).into(),
            ("is_local", [pointer]) => {
                Num::bool(self.pointed_at(pointer)?.space == Space::Local).into()
            }
            ("state_space", [pointer]) => {
                let name = match self.pointed_at(pointer)?.space {
                    Space::Global => ".global",
                    Space::Shared => ".shared",
                    Space::Local | Space::Generic => "",
                };
                self.string(name).into()
            }
            ("address_if_some", [option, like]) => raw(match self.open(option)?.1 {
                Some(reference) => self.pointed_at(&reference)?,
                // Nothing is ever accessed there, so it suits any instruction.
                None => Address {
                    readonly: true,
                    align: 1 << 16,
                    ..self.pointed_at(like)?
                },
            }),
            ("pooled_bytes", []) => self.pooled_bytes().into(),
            ("architecture", []) => Num::new(Scalar::U32, self.request.arch.number().into()).into(),
            ("may_trap", []) => Num::bool(self.counting != Counting::Nothing).into(),
            ("has_roll_call", []) => Num::bool(self.memory.roll_call.is_some()).into(),
            ("roll_call", []) if let Some(address) = self.memory.roll_call.clone() => raw(address),
            ("guard_start", []) => {
                self.guard("exit_if_spoiled");
                Value::unit()
            }
            ("thread_notes", [like]) => raw(self
                .pointed_at(like)
                .map(|like| self.thread_notes(like.ty))?),
            ("note_products_in_flight", [Value::Num(are_they)]) => {
                self.has_products_in_flight = *are_they == Num::TRUE;
                Value::unit()
            }
            ("has_products_in_flight", []) => Num::bool(self.has_products_in_flight).into(),
            ("starts_early", []) => Num::bool(self.lessons.starts_early).into(),
            ("raise", [Value::Pointer(message)]) => {
                let message = self
                    .as_array(&message.place, true)
                    .and_then(|array| self.read(&array))?;
                let mut words = Vec::new();
                flatten(&message, &mut words);
                return self.raise(words);
            }
            ("start_early", []) => learn(&mut self.lessons.starts_early).map(|()| Value::unit())?,
            ("resident_threads", []) => {
                let blocks = self.request.signature.min_blocks.unwrap_or(0);
                Num::usize(self.lessons.max_threads.unwrap_or(0) * blocks).into()
            }
            ("limit_threads", [threads]) => {
                let threads = self.known(threads, "the limit on a block's threads")?;
                if self.lessons.max_threads.is_none_or(|most| threads < most) {
                    self.lessons.max_threads = Some(threads);
                    return Err(Stop::Restart);
                }
                Value::unit()
            }
            ("require", [condition, message]) => match self.known(condition, "this condition")? {
                0 => {
                    return self
                        .known_string(message)
                        .and_then(|message| self.refuse(message));
                }
                _ => Value::unit(),
            },
            ("is_known", [value]) => Num::bool(value.is_known()).into(),
            ("as_dynamic", [Value::Num(number)]) => self
                .ir
                .num(number.ty, format_args!("add {number}, 0"))
                .into(),
            ("known_factor", [number]) => {
                let number = self.num(number)?;
                Num::usize(1 << self.ir.zeros(number).min(u64::BITS - 1)).into()
            }
            ("assume_multiple", [number, factor]) => {
                let number = self.num(number)?;
                let factor = self.known(factor, "a factor")?;
                self.ir.assume_zeros(number, factor.trailing_zeros()).into()
            }
            ("check_early", [check]) => self.check_early(check.clone())?,
            ("call_linked", [linked, _, arguments, like]) => {
                let result = self.pointed_at(like)?.ty;
                self.call_linked(linked, arguments, result)?
            }
            ("exit", []) => {
                self.end(true);
                return Err(Stop::Diverged);
            }
            ("launch_context", [_]) => match self.memory.launch_context.clone() {
                Some(context) => self.load(&context)?,
                None => return self.bug("there is no launch context"),
            },
            _ => return self.unsupported(name),
        })
    }
}
