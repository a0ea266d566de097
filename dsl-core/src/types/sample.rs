//! Samples of an enum's variants on the host, which show what a path such as `Shape::Circle { .. }`
//! matches.

use super::{Core, HostType, Kind, Scalar, Shape, TypeTable};
use std::mem::MaybeUninit;

/// What the references in a sample point at.
#[repr(align(1024))]
struct Zeros([u8; 1 << 14]);

static ZEROS: Zeros = Zeros([0; _]);

/// A valid value for each field of one variant.
pub struct Samples<'a> {
    table: &'a TypeTable,
    fields: std::slice::Iter<'a, HostType>,
}

impl Samples<'_> {
    /// One for the next field, if enough is known of its type.
    pub fn take<T>(&mut self) -> Option<T> {
        let host = self
            .fields
            .next()
            .filter(|host| host.ty.id == typeid::of::<T>())?;
        let mut value = MaybeUninit::<T>::zeroed();
        // SAFETY: `host` describes `T`, so `fill` has made the value valid if it says so.
        unsafe {
            self.table
                .fill(host, value.as_mut_ptr().cast())
                .then(|| value.assume_init())
        }
    }
}

impl TypeTable {
    /// Lends out a sample of a variant, if one can be made.
    pub fn sample(&self, host: &HostType, variant: usize, lend: &mut dyn FnMut(*const ())) {
        if let Shape::Record {
            variants,
            build: Some(build),
            ..
        } = &self.resolve(host).shape
            && !host.ty.needs_drop
        {
            build(
                variant,
                &mut Samples {
                    table: self,
                    fields: variants[variant].iter(),
                },
                lend,
            );
        }
    }

    fn is_valid_as_zeros(&self, host: &HostType) -> bool {
        match &self.resolve(host).shape {
            Shape::Scalar(scalar) => *scalar != Scalar::Str,
            Shape::Pointer(_) => true,
            Shape::Array(element, _) => self.is_valid_as_zeros(element),
            Shape::Record { kind, variants, .. } => {
                !kind.is_enum()
                    && *kind != Kind::Core(Core::NonZero)
                    && variants
                        .iter()
                        .flatten()
                        .all(|field| self.is_valid_as_zeros(field))
            }
            Shape::Opaque | Shape::Reference(_) | Shape::Slice(..) => false,
        }
    }

    /// Makes a valid value of some zeros. Gives whether it could.
    ///
    /// # Safety
    /// `at` leads to as many zeros as a value of the type `host` has bytes.
    unsafe fn fill(&self, host: &HostType, at: *mut ()) -> bool {
        let fits = |part: &HostType| {
            part.ty.size <= ZEROS.0.len() as u64 && part.ty.align <= align_of::<Zeros>() as u64
        };
        // SAFETY: each arm writes a value of the type that `host` describes, or a reference of the
        // same form.
        unsafe {
            match &self.resolve(host).shape {
                Shape::Scalar(Scalar::Str) => at.cast::<&str>().write(""),
                Shape::Reference(pointee) if fits(pointee) => at.cast::<&Zeros>().write(&ZEROS),
                Shape::Slice(element, _) if fits(element) => at.cast::<&[Zeros]>().write(&[]),
                Shape::Record {
                    variants,
                    build: Some(_),
                    ..
                } => {
                    let mut is_filled = false;
                    let mut copy = |sample: *const ()| {
                        at.cast::<u8>()
                            .copy_from(sample.cast(), host.ty.size as usize);
                        is_filled = true;
                    };
                    (0..variants.len()).for_each(|variant| self.sample(host, variant, &mut copy));
                    return is_filled;
                }
                _ => return self.is_valid_as_zeros(host),
            }
        }
        true
    }
}
