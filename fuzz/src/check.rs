//! The lexer, the parser and the checker.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    macrodyn_fuzz::check(&String::from_utf8_lossy(bytes));
});
