//! `AsRef`, `AsMut`, `Borrow` and `BorrowMut`. As for `From`, the two types say which `impl` it is.

use super::Builtin;
use crate::eval::{Evaluator, Flow, Place, Value};
use crate::name::{self, Outline, Ty};
use crate::probe::{Instance, registry};
use crate::types::PointerKind;

/// The name of what a reference of this type points at.
fn pointee(reference: &str) -> Option<&str> {
    reference
        .strip_prefix("&mut ")
        .or_else(|| reference.strip_prefix('&'))
}

impl Evaluator<'_> {
    /// The call is not of a marked `impl`, though it may lead to one behind references.
    pub(super) fn borrow_function(&mut self, call: &Builtin, value: &Value) -> Flow<Value> {
        let (Some(subject), Some(target)) = call.operand_types() else {
            return self.bug("a conversion has no types");
        };
        let place = self.referent_place(value)?;
        let borrowed = match call.owner {
            "AsRef" | "AsMut" => self.view(call, place, subject, target)?,
            // Two types can have one name.
            _ if subject.text == target.text => call
                .site
                .facts
                .is_none_or(|facts| facts.parameters[0].get() == facts.result.get())
                .then_some(place),
            _ if pointee(subject.text) == Some(target.text) => {
                let inner = self.read(&place)?;
                Some(self.referent_place(&inner)?)
            }
            _ => self.elements_of(&place, target)?,
        };
        let Some(borrowed) = borrowed else {
            let [subject, target] = [subject, target].map(|ty| name::short(ty.text));
            return self.refuse(format!(
                "the `{}<{target}>` of `{subject}` is not device code\n  \
                 help: if that `impl` is yours, mark it `#[device]`",
                call.owner
            ));
        };
        let kind = PointerKind::reference(call.owner.ends_with("Mut"));
        Ok(Value::pointer(borrowed, kind))
    }

    /// `AsRef` and `AsMut`, which `core` passes through references.
    fn view(&mut self, call: &Builtin, place: Place, from: Ty, to: Ty) -> Flow<Option<Place>> {
        let kind = PointerKind::reference(call.owner == "AsMut");
        let receiver = Value::pointer(place.clone(), kind);
        let user = self.user_type(&receiver)?;
        let is_meant = |instance: &&Instance| {
            let takes = |parameter: crate::TypeRef| pointee(parameter.name) == Some(from.text);
            let gives = match call.site.result() {
                Some(result) => instance.result() == result,
                None => pointee(instance.result().name) == Some(to.text),
            };
            let is_for = user.is_none_or(|user| instance.membership.implementor == Some(user.id));
            instance.parameters().all(takes) && gives && is_for
        };
        let marked = registry().methods(call.owner, call.name).iter();
        let marked = marked.filter_map(|item| Instance::of(*item));
        let result = match Vec::from_iter(marked.filter(is_meant))[..] {
            [own] => self.invoke(own, vec![receiver], None)?,
            [_, _, ..] => return Ok(None),
            [] if let Outline::Reference { pointee, .. } = from.outline => {
                let inner = self.dereferenced(place, 1)?;
                return self.view(call, inner, pointee, to);
            }
            [] if matches!(from.text, "str" | "&str") => match to.text {
                "str" => self.read(&place)?,
                "[u8]" => self.bytes_of_text(&receiver)?,
                _ => return Ok(None),
            },
            [] => return self.elements_of(&place, to),
        };
        self.referent_place(&result).map(Some)
    }

    /// An array or a slice as a slice, if that is what is asked for. No other crate can have an
    /// `impl` between such types.
    fn elements_of(&self, place: &Place, target: Ty) -> Flow<Option<Place>> {
        if !self.is_sequence(place) || !matches!(target.outline, Outline::Slice(_)) {
            return Ok(None);
        }
        self.as_slice(place).map(Place::Slice).map(Some)
    }
}
