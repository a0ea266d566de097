//! Local variables.
//!
//! Two identifiers of one spelling are different variables if they come from different macro
//! expansions, and a macro cannot tell. So we emit a *skeleton*: a constant whose scopes mirror the
//! body's, in which each original identifier is bound to its local's number and each use records
//! the number that rustc resolves it to.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Item, Stmt};
use warpsmith_tree::{Local, UseIndex};

#[derive(Default)]
pub struct Scopes {
    pub mutable: Vec<bool>,
    pub spellings: Vec<String>,
    declared: Vec<Ident>,
    used: Vec<Ident>,
    /// The spellings in scope.
    names: Vec<(String, Meaning)>,
    /// For each enclosing scope, its skeleton so far and how many names it had.
    outer: Vec<(Vec<TokenStream>, usize)>,
    statements: Vec<TokenStream>,
    unrecorded: Vec<Ident>,
}

/// What a name that the body declares stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Local(Local),
    /// A constant or a unit struct.
    Constant,
    /// A function, a static or a constructor.
    Item,
}

/// `self` cannot be bound by `let`, so the probe and the skeleton rename it.
pub fn renamed(name: &Ident) -> Ident {
    if name == "self" {
        Ident::new("__self", Span::mixed_site())
    } else {
        name.clone()
    }
}

impl Scopes {
    pub fn open(&mut self) {
        self.record();
        self.outer
            .push((std::mem::take(&mut self.statements), self.names.len()));
    }

    pub fn close(&mut self) {
        self.record();
        let Some((outer, names)) = self.outer.pop() else {
            return;
        };
        let inner = std::mem::replace(&mut self.statements, outer);
        let declares = self.names.len() > names;
        self.statements.push(if declares {
            quote!({ #(#inner)* })
        } else {
            quote!(#(#inner)*)
        });
        self.names.truncate(names);
    }

    pub fn locals(&self) -> Local {
        self.mutable.len() as Local
    }

    pub fn declare(&mut self, name: &Ident, mutable: bool) -> Local {
        self.record();
        let name = renamed(name);
        let local = self.locals();
        // An unusual type, so that a use which turns out to mean an item is an error.
        let number = Literal::i128_suffixed(local.into());
        self.statements.push(quote!(let #name = #number;));
        self.names
            .push((name.unraw().to_string(), Meaning::Local(local)));
        self.mutable.push(mutable);
        self.spellings.push(name.unraw().to_string());
        self.declared.push(name);
        local
    }

    /// Declares a block's items, which hide the locals outside it.
    pub fn declare_items<'a>(&mut self, statements: impl IntoIterator<Item = &'a Stmt>) {
        let items = statements
            .into_iter()
            .filter_map(|statement| match statement {
                Stmt::Item(Item::Const(item)) => Some((&item.ident, Meaning::Constant)),
                Stmt::Item(Item::Static(item)) => Some((&item.ident, Meaning::Item)),
                Stmt::Item(Item::Fn(item)) => Some((&item.sig.ident, Meaning::Item)),
                Stmt::Item(Item::Struct(item)) => match item.fields {
                    syn::Fields::Unit => Some((&item.ident, Meaning::Constant)),
                    syn::Fields::Unnamed(_) => Some((&item.ident, Meaning::Item)),
                    syn::Fields::Named(_) => None,
                },
                _ => None,
            });
        for (name, meaning) in items {
            // A use that is taken for a later variable, and means this, must not find the outer
            // one.
            if self.is_local(name) {
                self.record();
                self.statements.push(quote!(fn #name() {}));
            }
            self.names.push((name.unraw().to_string(), meaning));
        }
    }

    pub fn meaning(&self, name: &Ident) -> Option<Meaning> {
        let spelling = renamed(name).unraw().to_string();
        self.names
            .iter()
            .rfind(|(known, _)| *known == spelling)
            .map(|(_, meaning)| *meaning)
    }

    pub fn is_local(&self, name: &Ident) -> bool {
        matches!(self.meaning(name), Some(Meaning::Local(_)))
    }

    /// Whether any local of this spelling in scope has a number below `first`.
    pub fn is_declared_before(&self, name: &Ident, first: Local) -> bool {
        let spelling = renamed(name).unraw().to_string();
        let is_earlier =
            |meaning: &Meaning| matches!(meaning, Meaning::Local(local) if *local < first);
        self.names
            .iter()
            .any(|(known, meaning)| is_earlier(meaning) && *known == spelling)
    }

    pub fn name(&self, local: Local) -> &Ident {
        &self.declared[local as usize]
    }

    pub fn used_name(&self, mention: UseIndex) -> &Ident {
        &self.used[mention as usize]
    }

    pub fn uses(&self) -> UseIndex {
        self.used.len() as UseIndex
    }

    /// Notes a use of `name`, if it is spelled like a local in scope.
    pub fn find(&mut self, name: &Ident) -> Option<UseIndex> {
        self.is_local(name).then(|| {
            self.unrecorded.push(renamed(name));
            self.used.push(renamed(name));
            self.uses() - 1
        })
    }

    /// The declarations in scope that are spelled like one of the uses from `first` on.
    pub fn visible_uses(&self, first: UseIndex) -> impl Iterator<Item = &Ident> {
        self.visible().filter(move |name| {
            self.used[first as usize..]
                .iter()
                .any(|used| used.unraw() == name.unraw())
        })
    }

    /// The declarations in scope, apart from `self`, which no item can hide.
    pub fn visible(&self) -> impl Iterator<Item = &Ident> {
        let locals = self.names.iter().filter_map(|(_, meaning)| match meaning {
            Meaning::Local(local) => Some(self.name(*local)),
            _ => None,
        });
        locals.filter(|name| *name != "__self" && self.is_local(name))
    }

    fn record(&mut self) {
        if !self.unrecorded.is_empty() {
            let names = self.unrecorded.drain(..);
            self.statements.push(quote!(__uses.see(&[#(#names),*]);));
        }
    }

    /// Defines `__LOCALS`: for each use, its local.
    pub fn skeleton(&mut self) -> TokenStream {
        self.record();
        let count = self.used.len();
        let statements = &self.statements;
        quote! {
            const __LOCALS: [u32; #count] = {
                let mut __uses = __w::Uses::<#count>::NONE;
                #(#statements)*
                __uses.locals
            };
        }
    }
}

/// Statements that fail to compile if an import hides a variable: some for outside the import's
/// reach, and some for inside.
#[derive(Default)]
pub struct Shadowing {
    pub outside: TokenStream,
    pub inside: TokenStream,
}

/// A macro cannot tell what a `use` brings into a block. A function shows by its type, and anything
/// else by being a pattern.
pub fn shadowing<'a, 'b>(
    block: impl IntoIterator<Item = &'a Stmt>,
    names: impl Iterator<Item = &'b Ident>,
) -> Shadowing {
    let mut shadowing = Shadowing::default();
    let is_opaque = |item: &Item| {
        matches!(
            item,
            Item::Use(_) | Item::Macro(_) | Item::ForeignMod(_) | Item::Verbatim(_)
        )
    };
    if !block
        .into_iter()
        .any(|statement| matches!(statement, Stmt::Item(item) if is_opaque(item)))
    {
        return shadowing;
    }
    for (index, name) in names.enumerate() {
        let slot = format_ident!("__variable{index}", span = name.span());
        shadowing
            .outside
            .extend(quote!(let #slot = __w::slot_of(&#name);));
        shadowing.inside.extend(quote_spanned! {name.span()=>
            __w::not_hidden(&#name, #slot);
            { let #name @ _ = (); }
        });
    }
    shadowing
}
