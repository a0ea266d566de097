//! What rustc says about programs that must not compile.
//!
//! To accept a changed message:
//! `TRYBUILD=overwrite cargo test -p warpsmith-macros --test compile_fail`.

#[test]
fn mistakes_are_reported_where_they_are_made() {
    // trybuild passes when its pattern matches nothing.
    assert!(std::fs::read_dir("tests/ui").unwrap().next().is_some());
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
