//! Local variables.
//!
//! Two identifiers of one spelling are different variables if they come from different macro expansions, and a macro
//! cannot tell. So we emit a *skeleton*: a constant whose scopes mirror the body's, in which each original identifier is
//! bound to its local's number and each use records the number that rustc resolves it to.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Item, Stmt};
use warpsmith_tree::{Expr, ExprKind, FactIndex, Local, UseIndex, Write};

#[derive(Default)]
pub struct Scopes {
    pub mutable: Vec<bool>,
    pub spellings: Vec<String>,
    pub uses: UseIndex,
    pub writes: Vec<Write>,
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
    Local,
    Constant,
    /// A function or a static.
    Item,
}

/// `self` cannot be bound by `let`, so the probe and the skeleton rename it.
pub fn renamed(name: &Ident) -> Ident {
    if name == "self" { quote::format_ident!("__self") } else { name.clone() }
}

impl Scopes {
    pub fn open(&mut self) {
        self.record();
        self.outer.push((std::mem::take(&mut self.statements), self.names.len()));
    }

    pub fn close(&mut self) {
        self.record();
        let Some((outer, names)) = self.outer.pop() else { return };
        let inner = std::mem::replace(&mut self.statements, outer);
        let declares = self.names.len() > names;
        self.statements.push(if declares { quote!({ #(#inner)* }) } else { quote!(#(#inner)*) });
        self.names.truncate(names);
    }

    pub fn locals(&self) -> Local {
        self.mutable.len() as Local
    }

    pub fn declare(&mut self, name: &Ident, mutable: bool) -> Local {
        self.record();
        let (name, local) = (renamed(name), self.locals());
        // An unusual type, so that a use which turns out to mean an item is an error.
        let number = Literal::i128_suffixed(local.into());
        self.statements.push(quote!(let #name = #number;));
        self.names.push((name.unraw().to_string(), Meaning::Local));
        self.mutable.push(mutable);
        self.spellings.push(name.unraw().to_string());
        local
    }

    /// Declares a block's items, which hide the locals outside it.
    pub fn declare_items<'a>(&mut self, statements: impl IntoIterator<Item = &'a Stmt>) {
        let items = statements.into_iter().filter_map(|statement| match statement {
            Stmt::Item(Item::Const(item)) => Some((&item.ident, Meaning::Constant)),
            Stmt::Item(Item::Static(item)) => Some((&item.ident, Meaning::Item)),
            Stmt::Item(Item::Fn(item)) => Some((&item.sig.ident, Meaning::Item)),
            _ => None,
        });
        self.names.extend(items.map(|(name, meaning)| (name.unraw().to_string(), meaning)));
    }

    pub fn meaning(&self, name: &Ident) -> Option<Meaning> {
        let spelling = renamed(name).unraw().to_string();
        self.names.iter().rfind(|(known, _)| *known == spelling).map(|(_, meaning)| *meaning)
    }

    /// Notes a use of `name`, if it is spelled like a local in scope.
    pub fn find(&mut self, name: &Ident) -> Option<UseIndex> {
        self.meaning(name).filter(|meaning| *meaning == Meaning::Local)?;
        self.unrecorded.push(renamed(name));
        self.uses += 1;
        Some(self.uses - 1)
    }

    /// Notes that `place` may be changed, by `method` if there is one.
    pub fn write(&mut self, place: &Expr, method: Option<FactIndex>) {
        let mut root = place;
        while let ExprKind::Field(base, _) | ExprKind::Index(base, _) | ExprKind::Deref(base) = &root.kind {
            root = base;
        }
        if let ExprKind::Local(variable) = root.kind {
            self.writes.push(Write { variable, whole: std::ptr::eq(root, place), method });
        }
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
        let (count, statements) = (self.uses as usize, &self.statements);
        quote! {
            const __LOCALS: [u32; #count] = {
                let mut __uses = __w::Uses::<#count>::NONE;
                #(#statements)*
                __uses.locals
            };
        }
    }
}
