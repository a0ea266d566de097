//! Copies a host value into the device's layout.

use super::{Deep, HostType, Reflect, Shape, To, Type, TypeTable};
use std::sync::OnceLock;

/// How values of one type are passed to a kernel.
#[derive(Clone)]
pub struct Encoding {
    pub(crate) host: HostType,
    pub(crate) layout: Type,
    /// Unless the type has an enum or an inclusive range in it: the bytes to copy, which the first
    /// value to be encoded shows.
    runs: OnceLock<Option<Vec<Run>>>,
}

#[derive(Clone)]
struct Run {
    from: usize,
    to: usize,
    bytes: usize,
}

/// A part of a value's encoding.
enum Part {
    Bytes(*const u8, usize),
    Variant(u32),
}

impl Encoding {
    /// The encoding of `T`.
    pub fn of<T: Reflect<To<Deep>>>() -> Self {
        let host = T::reflect();
        Self {
            layout: Type::of(&host, &TypeTable::default()),
            host,
            runs: OnceLock::new(),
        }
    }

    /// The type's name, without its modules.
    pub fn type_name(&self) -> String {
        crate::name::short(self.host.ty.name)
    }

    /// How many bytes a value takes.
    pub fn size(&self) -> usize {
        self.layout.size() as usize
    }

    /// What its offset must be a multiple of.
    pub fn align(&self) -> usize {
        self.layout.align() as usize
    }

    /// Whether a value could hold an address in host memory, which would mean nothing to a kernel.
    pub fn borrows(&self) -> bool {
        self.layout.any(&|ty| match ty {
            Type::Pointer(pointer) => pointer.kind != super::PointerKind::Raw,
            ty => *ty == Type::Scalar(super::Scalar::Str),
        })
    }

    /// Writes `value` over the start of `bytes`, leaving padding as it is. It allocates only the
    /// first time.
    ///
    /// Returns `false`, and writes nothing, if this is not the encoding of `T`.
    #[must_use]
    pub fn encode<T>(&self, value: &T, bytes: &mut [u8]) -> bool {
        if self.host.ty.id != typeid::of::<T>() {
            return false;
        }
        let value = crate::probe::address(value);
        let mut write = |to: usize, part| match part {
            Part::Bytes(from, size) => {
                // SAFETY: it is scalars and thin pointers of the value, which have no padding and
                // are no smaller on the host.
                bytes[to..to + size]
                    .copy_from_slice(unsafe { std::slice::from_raw_parts(from, size) })
            }
            Part::Variant(variant) => bytes[to..to + 4].copy_from_slice(&variant.to_le_bytes()),
        };
        // SAFETY: `host` describes `T`.
        match self.runs.get_or_init(|| unsafe { self.find_runs(value) }) {
            Some(runs) => runs.iter().for_each(|run| {
                write(
                    run.to,
                    Part::Bytes(value.cast::<u8>().wrapping_add(run.from), run.bytes),
                )
            }),
            // SAFETY: as above.
            None => unsafe { each_part(&self.host, &self.layout, value, 0, &mut write) },
        }
        true
    }

    /// # Safety
    /// `value` is the address of a value of this type.
    unsafe fn find_runs(&self, value: *const ()) -> Option<Vec<Run>> {
        let mut runs = Some(Vec::<Run>::new());
        let inside = value.addr()..value.addr() + self.host.ty.size as usize;
        let mut note = |to, part| match (&mut runs, part) {
            // An inclusive range lends out a part that it has worked out.
            (Some(runs), Part::Bytes(address, bytes)) if inside.contains(&address.addr()) => {
                match (runs.last_mut(), address.addr() - value.addr()) {
                    (Some(last), from)
                        if (last.from + last.bytes, last.to + last.bytes) == (from, to) =>
                    {
                        last.bytes += bytes
                    }
                    (_, from) => runs.push(Run { from, to, bytes }),
                }
            }
            _ => runs = None,
        };
        // SAFETY: the caller vouches for it.
        unsafe { each_part(&self.host, &self.layout, value, 0, &mut note) };
        runs
    }
}

/// Calls `visit` with each part of a value, and its offset in an encoding that has the value at
/// `start`.
///
/// # Safety
/// `value` is the address of a value of the type `host`.
unsafe fn each_part(
    host: &HostType,
    layout: &Type,
    value: *const (),
    start: usize,
    visit: &mut dyn FnMut(usize, Part),
) {
    match (&host.shape, layout) {
        (Shape::Scalar(_) | Shape::Pointer(_), _) => {
            visit(start, Part::Bytes(value.cast(), layout.size() as usize))
        }
        (Shape::Array(element, length), Type::Array(layout, _)) => {
            for index in 0..*length {
                let from = (index * element.ty.size) as usize;
                let to = (index * layout.size()) as usize;
                // SAFETY: the element is inside the array.
                unsafe { each_part(element, layout, value.byte_add(from), start + to, visit) };
            }
        }
        (
            Shape::Record {
                kind,
                variants,
                visit: visit_fields,
                ..
            },
            Type::Record(record),
        ) => {
            let mut fields = |variant: usize, addresses: &[*const ()]| {
                let mut start = start;
                let mut record = record;
                if let (true, Some((offset, Type::Record(payload)))) =
                    (kind.is_enum(), record.fields.get(variant + 1))
                {
                    visit(start, Part::Variant(variant as u32));
                    (start, record) = (start + *offset as usize, payload);
                }
                for ((host, (offset, layout)), address) in
                    variants[variant].iter().zip(&record.fields).zip(addresses)
                {
                    // SAFETY: `visit_fields` gave this address for this field.
                    unsafe { each_part(host, layout, *address, start + *offset as usize, visit) };
                }
            };
            // SAFETY: `visit_fields` belongs to the type of `value`.
            unsafe { visit_fields(value, &mut fields) };
        }
        _ => {}
    }
}
