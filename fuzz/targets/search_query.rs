#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    coldread::fuzz::search_query(input);
});
