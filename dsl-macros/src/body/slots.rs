//! The slots of one probe: zero-sized variables whose inferred types are the function's facts.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use warpsmith_tree::FactIndex;

/// How many slots are made and reported by one call.
const PACK: FactIndex = 16;

#[derive(Default)]
pub struct Slots {
    count: FactIndex,
    /// Statements for the facts that depend on the bounds in scope. They come once the body's types are inferred.
    questions: TokenStream,
}

pub struct Finished {
    pub declarations: TokenStream,
    pub questions: TokenStream,
    pub packs: Vec<Ident>,
}

fn name(index: FactIndex) -> Ident {
    format_ident!("__{index}")
}

impl Slots {
    pub fn reserve(&mut self) -> (FactIndex, Ident) {
        self.count += 1;
        (self.count - 1, name(self.count - 1))
    }

    /// A slot that an error's message can start or end with, and still point at `span`.
    pub fn reserve_at(&mut self, span: Span) -> (FactIndex, Ident) {
        let (fact, mut slot) = self.reserve();
        slot.set_span(Span::call_site().located_at(span));
        (fact, slot)
    }

    /// A slot that is passed to `function` with a value.
    pub fn through(&mut self, function: &str, value: impl ToTokens) -> (FactIndex, TokenStream) {
        let (fact, slot) = self.reserve();
        let function = Ident::new(function, Span::call_site());
        (fact, quote!(__w::#function(#slot, #value)))
    }

    /// Reports the type of `value`, after any coercion to the type that its context expects.
    pub fn ty(&mut self, value: impl ToTokens) -> (FactIndex, TokenStream) {
        self.through("tie", value)
    }

    /// Has rustc answer the question that the type of a slot asks.
    pub fn ask(&mut self, fact: FactIndex) {
        let slot = name(fact);
        self.questions.extend(quote!((&&&#slot).settle();));
    }

    /// Has rustc choose the `Index` for the slot of an index expression.
    pub fn ask_for_index(&mut self, fact: FactIndex) {
        let slot = name(fact);
        self.questions.extend(quote!((&&&&&#slot).indexer(__w::index_of(#slot));));
        self.ask(fact);
    }

    pub fn question(&mut self, function: &str, value: impl ToTokens) -> (FactIndex, TokenStream) {
        let (fact, probe) = self.through(function, value);
        self.ask(fact);
        (fact, probe)
    }

    /// Reports the structure of the type of `value`, as far as the bounds in scope show it.
    pub fn described(&mut self, value: impl ToTokens) -> (FactIndex, TokenStream) {
        self.question("described", value)
    }

    /// As [`Self::described`], for a value that the body builds, whose type must be marked.
    pub fn built(&mut self, span: Span, value: impl ToTokens) -> (FactIndex, TokenStream) {
        let (fact, slot) = self.reserve_at(span);
        self.ask(fact);
        (fact, quote_spanned!(span=> __w::marked(__w::described(#slot, #value))))
    }

    /// Reports whether the type of a place is `Copy`. The result is a place of the same type.
    pub fn copied(&mut self, place: impl ToTokens) -> (FactIndex, TokenStream) {
        let (fact, probe) = self.question("copied", quote!(&#place));
        (fact, quote!((*#probe)))
    }

    /// Reports the type and value of a constant expression.
    pub fn constant(&mut self, span: Span, value: impl ToTokens) -> (FactIndex, TokenStream) {
        let borrowed = quote_spanned!(span=> &#value);
        let (fact, probe) = self.question("constant", quote!(#[deny(static_mut_refs)] |__lend| __lend.see(#borrowed)));
        (fact, quote!(#probe.0))
    }

    /// Statements that give a closure its own copies of the slots from `first` on, without capturing them.
    ///
    /// A slot's type may name the closures further in several times, so a closure that held its slots would have a type
    /// that grows exponentially with the nesting. The base of a struct literal is not captured if no field is taken from it.
    pub fn uncaptured(&self, first: FactIndex) -> TokenStream {
        let slots = (first..self.count).map(name);
        quote!(#(let #slots = __w::Ask { 0: ::core::marker::PhantomData, ..#slots };)*)
    }

    pub fn finish(self) -> Finished {
        let starts = (0..self.count).step_by(PACK as usize);
        let packs: Vec<_> = starts.clone().map(|start| format_ident!("__pack{start}")).collect();
        let declarations = starts.zip(&packs).map(|(start, pack)| {
            let slots: Vec<_> = (start..self.count.min(start + PACK)).map(name).collect();
            quote!(let (#pack, (#(#slots,)*)) = __w::pack();)
        });
        Finished { declarations: quote!(#(#declarations)*), questions: self.questions, packs }
    }
}
