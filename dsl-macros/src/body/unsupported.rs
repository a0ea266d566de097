//! Refuses the attributes and types that cannot work anywhere in a device function.

use crate::errors::Errors;
use syn::visit::{self, Visit};
use syn::{Attribute, Block, Meta, Signature};

pub fn check_function(signature: &Signature, block: &Block, errors: &mut Errors) {
    let mut check = Check(errors);
    signature.inputs.iter().for_each(|input| check.visit_fn_arg(input));
    check.visit_return_type(&signature.output);
    check.visit_block(block);
}

pub fn check_expr(expr: &syn::Expr, errors: &mut Errors) {
    Check(errors).visit_expr(expr);
}

struct Check<'a>(&'a mut Errors);

impl Visit<'_> for Check<'_> {
    fn visit_item(&mut self, item: &syn::Item) {
        if let syn::Item::Macro(syn::ItemMacro { ident: Some(name), .. }) = item
            && super::macros::standard_arguments(&name.to_string()).is_some()
        {
            self.0.at(name, format!("device code can only use the standard `{name}!`"));
        }
    }

    fn visit_expr_const(&mut self, _: &syn::ExprConst) {}

    fn visit_attribute(&mut self, attribute: &Attribute) {
        let path = attribute.path();
        if path.is_ident("cfg") || path.is_ident("cfg_attr") {
            self.0.at(attribute, "`#[cfg]` is not supported inside a device function; use `if cfg!(…)`");
        } else if path.is_ident("unroll") {
            self.0.at(attribute, "`#[unroll]` goes on a `for` loop, and takes no arguments");
        } else if path.is_ident("comptime") {
            self.0.at(
                attribute,
                "`#[comptime]` goes on a kernel's parameter; a known argument stays known in any function",
            );
        }
    }

    fn visit_expr_for_loop(&mut self, item: &syn::ExprForLoop) {
        let others = item
            .attrs
            .iter()
            .filter(|attribute| !matches!(&attribute.meta, Meta::Path(path) if path.is_ident("unroll")));
        others.for_each(|attribute| self.visit_attribute(attribute));
        self.visit_pat(&item.pat);
        self.visit_expr(&item.expr);
        visit::visit_block(self, &item.body);
    }

    fn visit_type_trait_object(&mut self, ty: &syn::TypeTraitObject) {
        self.0.at(ty, "`dyn` is not supported in device code; use a type parameter or an enum");
    }

    fn visit_type_bare_fn(&mut self, ty: &syn::TypeBareFn) {
        self.0.at(ty, "function pointers are not supported in device code; use `impl Fn`");
    }
}
