//! Refuses attribute macros below ours. They would change the host's code after the device's had
//! been read.

use crate::errors::Errors;
use syn::punctuated::Punctuated;
use syn::{Attribute, Meta, Token};

/// rustc lets no macro take one of these names.
const BUILT_IN: &str = "allow automatically_derived cfg cold deny deprecated doc expect export_name forbid inline \
    link_section must_use no_mangle target_feature track_caller unsafe warn";
const TOOLS: [&str; 5] = ["clippy", "diagnostic", "miri", "rust_analyzer", "rustfmt"];

pub fn is_inert(meta: &Meta) -> bool {
    let Some(root) = meta
        .path()
        .segments
        .first()
        .map(|root| root.ident.to_string())
    else {
        return false;
    };
    match meta {
        _ if meta.path().segments.len() > 1 => TOOLS.contains(&root.as_str()),
        Meta::List(list) if root == "cfg_attr" => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|items| items.iter().skip(1).all(is_inert)),
        _ => BUILT_IN.split(' ').any(|name| name == root),
    }
}

pub fn refuse_macros(attributes: &[Attribute], errors: &mut Errors) {
    for attribute in attributes
        .iter()
        .filter(|attribute| !is_inert(&attribute.meta))
    {
        let message = "this attribute could change the host's code and not the device's; \
                       put it above `#[device]` or `#[kernel]`, or remove it";
        errors.at(attribute, message);
    }
}
