//! Copies a host value into the device's layout.

use super::{Deep, HostType, Reflect, Shape, To, Type, TypeTable};

/// How values of one type are passed to a kernel.
#[derive(Clone)]
pub struct Encoding {
    pub(crate) host: HostType,
    pub(crate) layout: Type,
}

impl Encoding {
    /// The encoding of `T`.
    pub fn of<T: Reflect<To<Deep>>>() -> Self {
        let host = T::reflect();
        Self { layout: Type::of(&host, &TypeTable::default()), host }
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

    /// Writes `value` over the start of `bytes`, leaving padding as it is. It does not allocate.
    ///
    /// Returns `false`, and writes nothing, if this is not the encoding of `T`.
    #[must_use]
    pub fn encode<T>(&self, value: &T, bytes: &mut [u8]) -> bool {
        let matches = self.host.ty.id == typeid::of::<T>();
        if matches {
            // SAFETY: `host` describes `T`.
            unsafe { encode(&self.host, &self.layout, crate::probe::address(value), bytes) };
        }
        matches
    }
}

/// # Safety
/// `value` is the address of a value of the type `host`.
unsafe fn encode(host: &HostType, layout: &Type, value: *const (), bytes: &mut [u8]) {
    match (&host.shape, layout) {
        (Shape::Scalar(_) | Shape::Pointer(_), _) => {
            let size = layout.size() as usize;
            // SAFETY: a scalar or a thin pointer has no padding, and is no smaller on the host.
            bytes[..size].copy_from_slice(unsafe { std::slice::from_raw_parts(value.cast(), size) });
        }
        (Shape::Array(element, length), Type::Array(layout, _)) => {
            for index in 0..*length {
                let (from, to) = ((index * element.ty.size) as usize, (index * layout.size()) as usize);
                // SAFETY: the element is inside the array.
                unsafe { encode(element, layout, value.byte_add(from), &mut bytes[to..]) };
            }
        }
        (Shape::Record { kind, variants, visit }, Type::Record(record)) => {
            let mut fields = |variant: usize, addresses: &[*const ()]| {
                let (mut start, mut record) = (0, record);
                if let (true, Some((offset, Type::Record(payload)))) = (kind.is_enum(), record.fields.get(variant + 1))
                {
                    bytes[..4].copy_from_slice(&(variant as u32).to_le_bytes());
                    (start, record) = (*offset, payload);
                }
                for ((host, (offset, layout)), address) in variants[variant].iter().zip(&record.fields).zip(addresses) {
                    // SAFETY: `visit` gave this address for this field.
                    unsafe { encode(host, layout, *address, &mut bytes[(start + offset) as usize..]) };
                }
            };
            // SAFETY: `visit` belongs to the type of `value`.
            unsafe { visit(value, &mut fields) };
        }
        _ => {}
    }
}
