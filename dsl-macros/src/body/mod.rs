//! Lowers a function's body to its tree and its probe.
//!
//! The probe is a copy of the body that is type-checked and never runs. Literals, constants and calls in it are tied
//! to zero-sized slots, whose types rustc infers with the rest. Each method here returns a node of the tree together
//! with the same node's tokens in the probe.

mod call;
mod control;
mod expr;
mod format;
mod literal;
mod macros;
mod pat;
mod result;
mod scope;
mod slots;
mod unsupported;
mod witness;

use crate::errors::Errors;
use crate::generics::has_impl_trait;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use std::fmt::Display;
use syn::ext::IdentExt;
use syn::{Block, FnArg, Signature};
use warpsmith_tree::{self as tree, ExprKind, Position, TypeIndex};

type Lowered<T = tree::Expr> = (T, TokenStream);

struct Lowering<'a> {
    errors: &'a mut Errors,
    scopes: scope::Scopes,
    slots: slots::Slots,
    labels: control::Labels,
    files: Vec<String>,
    /// The literal, if any, whose type the cast being lowered steers.
    cast_hint: Option<(*const syn::ExprLit, TypeIndex)>,
    /// The probes of constants in patterns, until a block takes them.
    pattern_constants: Vec<TokenStream>,
    /// The witnesses of patterns, until the value that they are matched against takes them.
    witnesses: Vec<TokenStream>,
    /// The macros that are known to be the standard ones, among the items now in scope.
    standard_macros: Vec<String>,
}

/// Gives the expression that lists a function's facts.
///
/// `arguments` stand for the parameters' values and `call` for the function's own result, all in dead code.
pub fn lower(
    signature: &Signature,
    block: &Block,
    arguments: &[TokenStream],
    call: &TokenStream,
    implementor: Option<&TokenStream>,
    errors: &mut Errors,
) -> TokenStream {
    unsupported::check(signature, block, errors);
    let (scopes, slots, labels, files, pattern_constants, witnesses, standard_macros) = Default::default();
    let mut this = Lowering {
        errors,
        scopes,
        slots,
        labels,
        files,
        cast_hint: None,
        pattern_constants,
        witnesses,
        standard_macros,
    };

    let (mut parameters, mut bindings) = (Vec::new(), Vec::new());
    for (input, argument) in signature.inputs.iter().zip(arguments) {
        let ((pattern, probe), ty) = match input {
            FnArg::Receiver(receiver) => (this.receiver(receiver), &receiver.ty),
            FnArg::Typed(typed) => (this.irrefutable(&typed.pat), &typed.ty),
        };
        let (ty, value) =
            this.slots.ty(if has_impl_trait(ty) { argument.clone() } else { quote!(__w::conjure::<#ty>()) });
        parameters.push((pattern, ty));
        bindings.push(quote!(let #probe = #value;));
    }
    let constants = std::mem::take(&mut this.pattern_constants);
    this.scopes.declare_items(&block.stmts);
    // The probe stands inside the original's block, so it already sees the items there.
    let statements = block.stmts.iter().filter(|statement| !matches!(statement, syn::Stmt::Item(_)));
    let (value, probe) = this.statements(statements, None, block.brace_token.span.open());
    let (result, probe) =
        this.slots.ty(result::returning(&signature.output, &quote!({ loop {} #(#constants;)* #(#bindings)* #probe })));
    let hidden = matches!(&signature.output, syn::ReturnType::Type(_, ty) if has_impl_trait(ty));
    let (hidden_result, original) = hidden.then(|| this.slots.ty(call)).unzip();

    let at = this.position(signature.ident.span());
    let Lowering { mut scopes, slots, files, .. } = this;
    let locals = scopes.skeleton();
    let body = tree::Body { parameters, result, hidden_result, value };
    let (name, scope::Scopes { mutable, spellings: names, .. }) = (signature.ident.unraw().to_string(), scopes);
    let function = tree::Function { name, files, at, mutable, names, body };
    let tree = Literal::byte_string(&function.encode());
    let implementor = implementor.map_or_else(|| quote!(()), Clone::clone);
    let slots::Finished { declarations, padding, types, facts } = slots.finish();
    // Code after `loop {}` is type-checked but not borrow-checked, so a slot's type may borrow from the body's locals.
    quote! {{
        use __w::describe::*;
        #declarations
        if false {
            use __w::methods::*;
            type __Callee = __w::Unmarked;
            loop {}
            #padding #probe; #original;
        }
        #locals
        __w::Facts::new::<#implementor>(#tree, &__LOCALS, &[#types], &[#facts])
    }}
}

impl Lowering<'_> {
    fn position(&mut self, span: Span) -> Position {
        let span = span.unwrap();
        let name = span.file();
        let file = self.files.iter().position(|file| *file == name).unwrap_or_else(|| {
            self.files.push(name);
            self.files.len() - 1
        });
        Position { file: file as u16, line: span.line() as u32 }
    }

    fn node(&mut self, span: Span, kind: ExprKind, probe: TokenStream) -> Lowered {
        (tree::Expr { at: self.position(span), kind }, probe)
    }

    /// Reports an error and gives a placeholder, so that lowering goes on to find the others.
    fn refuse(&mut self, tokens: impl ToTokens, message: impl Display) -> Lowered {
        self.errors.at(tokens, message);
        (tree::Expr { at: Position::default(), kind: ExprKind::Tuple(Vec::new()) }, quote!(()))
    }
}

fn capitalised(name: &syn::Ident) -> bool {
    name.unraw().to_string().starts_with(char::is_uppercase)
}

fn last_name(path: &syn::Path) -> String {
    path.segments.last().map(|last| last.ident.unraw().to_string()).unwrap_or_default()
}

fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.unraw().to_string(),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

/// Looks through parentheses, and the invisible ones around a macro's `$expr`.
fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Group(group) => bare(&group.expr),
        syn::Expr::Paren(paren) => bare(&paren.expr),
        _ => expr,
    }
}
