//! The slots of one probe.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use warpsmith_tree::{FactIndex, TypeIndex};

/// rustc's time is quadratic in the slots it has yet to infer, so this many types share one, as a tuple.
const PACK: u32 = 8;

#[derive(Default)]
pub struct Slots {
    /// How many types each pack has.
    packs: Vec<u32>,
    /// The pack that is being filled.
    open: Option<usize>,
    declared: Vec<Ident>,
    facts: Vec<TokenStream>,
}

pub struct Finished {
    pub declarations: TokenStream,
    /// Gives a type to the unused end of each pack.
    pub padding: TokenStream,
    pub types: TokenStream,
    pub facts: TokenStream,
}

impl Slots {
    pub fn reserve_type(&mut self) -> TypeIndex {
        let pack = self.open.filter(|pack| self.packs[*pack] < PACK).unwrap_or_else(|| {
            self.packs.push(0);
            self.packs.len() - 1
        });
        self.open = Some(pack);
        self.packs[pack] += 1;
        pack as TypeIndex * PACK + self.packs[pack] - 1
    }

    /// A closure captures the packs that it uses, so none of them may hold a type from outside, such as its own.
    pub fn enter_closure(&mut self) -> Option<usize> {
        self.open.take()
    }

    pub fn leave_closure(&mut self, open: Option<usize>) {
        self.open = open;
    }

    pub fn tie(index: TypeIndex, value: impl ToTokens) -> TokenStream {
        let (pack, member) = (format_ident!("__types{}", index / PACK), format_ident!("tie{}", index % PACK));
        quote!(__w::#member(#pack, #value))
    }

    /// Reports the name of the type of `value`.
    pub fn ty(&mut self, value: impl ToTokens) -> (TypeIndex, TokenStream) {
        let index = self.reserve_type();
        (index, Self::tie(index, value))
    }

    /// Adds a fact that needs no inference.
    pub fn plain(&mut self, fact: TokenStream) -> FactIndex {
        self.facts.push(fact);
        self.facts.len() as FactIndex - 1
    }

    /// Adds a slot, and the fact that is read from it once all the body's types are inferred.
    pub fn fact(&mut self, read: impl FnOnce(&Ident) -> TokenStream) -> (FactIndex, Ident) {
        let slot = format_ident!("__slot{}", self.declared.len());
        self.declared.push(slot.clone());
        (self.plain(read(&slot)), slot)
    }

    fn description(&mut self) -> (FactIndex, Ident) {
        self.fact(|slot| quote!(__w::Fact::Type((&&&#slot).describe())))
    }

    /// Reports the structure of the type of `value`, as far as the bounds in scope show it.
    pub fn described(&mut self, value: impl ToTokens) -> (FactIndex, TokenStream) {
        let (fact, slot) = self.description();
        (fact, quote!(__w::tie(#slot, #value)))
    }

    /// As [`Self::described`], for a value that the body builds, whose type must be marked.
    pub fn built(&mut self, span: Span, value: impl ToTokens) -> (FactIndex, TokenStream) {
        let (fact, slot) = self.description();
        (fact, quote_spanned!(span=> __w::marked(__w::tie(#slot, #value))))
    }

    /// Reports the type and value of a constant expression.
    pub fn constant(&mut self, span: Span, value: impl ToTokens) -> (FactIndex, TokenStream) {
        let (fact, slot) = self.fact(|slot| quote!(__w::constant_fact(#slot, (&&&__w::first(#slot)).describe())));
        let borrowed = quote_spanned!(span=> &#value);
        (fact, quote!(__w::constant(#slot, #[deny(static_mut_refs)] |__lend| __lend.see(#borrowed)).0))
    }

    pub fn finish(self) -> Finished {
        let unused = self.packs.iter().zip(0..).flat_map(|(used, pack)| pack * PACK + used..(pack + 1) * PACK);
        let padding = unused.map(|index| Self::tie(index, quote!(())));
        let packs: Vec<_> = (0..self.packs.len()).map(|pack| format_ident!("__types{pack}")).collect();
        let (declared, facts) = (&self.declared, &self.facts);
        Finished {
            declarations: quote!(#(let #packs = __w::slot();)* #(let #declared = __w::slot();)*),
            padding: quote!(#(#padding;)*),
            types: quote!(#(__w::types(#packs)),*),
            facts: quote!(#(#facts),*),
        }
    }
}
