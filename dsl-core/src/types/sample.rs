//! Samples of an enum's variants on the host, which show what a path such as `Shape::Circle { .. }`
//! matches.

use super::{Core, HostType, Kind, Scalar, Shape, Supply, TypeTable};

/// What the references in a sample point at.
#[repr(align(1024))]
struct Zeros([u8; 1 << 14]);

static ZEROS: Zeros = Zeros([0; _]);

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
            let mut fields = variants[variant].iter();
            let mut fill = |id, at| {
                let field = fields.next().filter(|field| field.ty.id == id);
                // SAFETY: `at` leads to zeros for a value of that type.
                field.is_some_and(|field| unsafe { self.fill(field, at) })
            };
            // SAFETY: `Self::fill` has made the value valid if it says so.
            build(variant, &mut unsafe { Supply::new(&mut fill) }, lend);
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
