#![no_main]

libfuzzer_sys::fuzz_target!(init: askgate::fuzz::init(), |input: &[u8]| askgate::fuzz::hook_input(input));
