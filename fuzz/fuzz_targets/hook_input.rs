#![no_main]

libfuzzer_sys::fuzz_target!(init: askgate_fuzz::init(), |input: &[u8]| askgate_fuzz::hook_input(input));
