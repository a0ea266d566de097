//! Finds the variant that a path in a pattern or a struct literal names. Its spelling does not say:
//! an import can rename it.

use super::{Evaluator, Flow};
use crate::probe::Fact;
use crate::types::Definition;
use warpsmith_tree::VariantName;

impl Evaluator<'_> {
    /// `fits` tells whether a variant with these fields could be meant.
    pub(super) fn variant_index(
        &self,
        definition: &Definition,
        path: &VariantName,
        fits: impl Fn(&[&str]) -> bool,
    ) -> Flow<usize> {
        if !definition.is_enum {
            return Ok(0);
        }
        let fact = path.resolved.map(|resolved| self.fact(resolved));
        let name = match fact {
            Some(Fact::Type(constructor)) => constructor.term().path().map(|path| path.name),
            _ => self.in_library().then_some(path.spelling.as_str()),
        };
        let variants = definition.variants.iter().enumerate();
        let candidates = variants.filter(|(_, variant)| {
            name.map_or_else(|| fits(variant.fields), |name| variant.name == name)
        });
        let mut candidates: Vec<_> = candidates.map(|(index, _)| index).collect();
        if let (Some(Fact::Test(describe, test)), 2..) = (fact, candidates.len()) {
            let host = describe();
            let mut unsampled = Vec::new();
            for candidate in candidates {
                let mut is_named = None;
                self.lessons.types.sample(&host, candidate, &mut |sample| {
                    // SAFETY: the sample has the type that the test is for.
                    is_named = Some(unsafe { test(sample) })
                });
                match is_named {
                    Some(true) => return Ok(candidate),
                    Some(false) => {}
                    None => unsampled.push(candidate),
                }
            }
            candidates = unsampled;
        }
        match candidates[..] {
            [only] => Ok(only),
            _ => self.refuse(format!(
                "cannot tell which variant `{}` is, since another has the same fields\n  \
                 help: give the variants' fields different names, or use tuple variants and `match`",
                path.spelling
            )),
        }
    }
}
