//! Puts the blocks together into a module.

use super::{Builder, ENTRY, SiteId, Sites, escaped};
use std::collections::BTreeMap;
use std::fmt::Write;

/// What is attached to a branch that almost always goes the first way.
pub const EXPECTED: &str = ", !prof !4";
/// Nodes below this number are fixed. Then each site has its location, and each file its scope.
const FIRST_SITE_NODE: u32 = 8;

pub struct Header {
    pub name: String,
    pub parameters: Vec<String>,
    pub max_threads: Option<u64>,
    pub min_blocks: Option<u64>,
}

pub fn location_node(site: SiteId) -> u32 {
    FIRST_SITE_NODE + site
}

impl Builder {
    pub fn finish(mut self, header: &Header) -> (String, Sites) {
        self.lay_out_stack();
        self.current = ENTRY;
        self.goto(ENTRY + 1);
        let mut text = format!(
            "target triple = \"nvptx64-nvidia-cuda\"\n\n{}\n",
            self.globals
        );
        let _ = self
            .write_kernel(header, &mut text)
            .and_then(|()| self.write_metadata(header, &mut text));
        (text, self.sites)
    }

    fn write_kernel(
        &self,
        Header {
            name,
            parameters,
            max_threads,
            min_blocks,
        }: &Header,
        out: &mut String,
    ) -> std::fmt::Result {
        write!(
            out,
            "define ptx_kernel void @\"{name}\"({}) convergent nounwind",
            parameters.join(", ")
        )?;
        for (attribute, value) in [("maxntid", max_threads), ("minctasm", min_blocks)] {
            if let Some(value) = value {
                write!(out, " \"nvvm.{attribute}\"=\"{value}\"")?;
            }
        }
        writeln!(out, " !dbg !3 {{")?;
        for (id, block) in self.blocks.iter().enumerate() {
            writeln!(out, "b{id}:")?;
            for phi in &block.phis {
                write!(out, "  {} = phi {}", phi.result, phi.ty)?;
                for (index, (value, from)) in phi.incoming.iter().enumerate() {
                    let separator = if index == 0 { "" } else { "," };
                    write!(out, "{separator} [{value}, %b{from}]")?;
                }
                writeln!(out)?;
            }
            out.push_str(&block.text);
        }
        writeln!(out, "}}\n")?;
        self.declarations
            .iter()
            .try_for_each(|declaration| writeln!(out, "{declaration}"))
    }

    /// Each `.loc` in the PTX has the Rust file and line. Its column is the site's number plus one,
    /// which gives the call chain.
    fn write_metadata(&self, Header { name, .. }: &Header, out: &mut String) -> std::fmt::Result {
        let file = |name: &str| {
            format!(
                "!DIFile(filename: \"{}\", directory: \"\")",
                escaped(name.as_bytes())
            )
        };
        let kernel = self.sites.list[0].frame;
        writeln!(
            out,
            "\n!llvm.dbg.cu = !{{!0}}\n!llvm.module.flags = !{{!2}}"
        )?;
        writeln!(
            out,
            "!0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1, emissionKind: DebugDirectivesOnly)"
        )?;
        writeln!(
            out,
            "!1 = {}\n!2 = !{{i32 2, !\"Debug Info Version\", i32 3}}",
            file(kernel.file)
        )?;
        write!(
            out,
            "!3 = distinct !DISubprogram(name: \"{name}\", file: !1, line: {}, ",
            kernel.line
        )?;
        writeln!(
            out,
            "type: !DISubroutineType(types: !5), spFlags: DISPFlagDefinition, unit: !0)"
        )?;
        writeln!(
            out,
            "!4 = !{{!\"branch_weights\", i32 1048575, i32 1}}\n!5 = !{{}}"
        )?;
        let first_scope = location_node(self.sites.list.len() as SiteId);
        let mut scopes = BTreeMap::new();
        for (site, location) in (0..).zip(&self.sites.list) {
            let next_scope = first_scope + scopes.len() as u32;
            let scope = scopes.entry(location.frame.file).or_insert(next_scope);
            let column = u16::try_from(site + 1).unwrap_or(0);
            writeln!(
                out,
                "!{} = !DILocation(line: {}, column: {column}, scope: !{scope})",
                location_node(site),
                location.frame.line,
            )?;
        }
        for (name, scope) in scopes {
            writeln!(
                out,
                "!{scope} = !DILexicalBlockFile(scope: !3, file: {}, discriminator: 0)",
                file(name)
            )?;
        }
        Ok(())
    }
}
