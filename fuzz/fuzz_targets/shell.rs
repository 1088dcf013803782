#![no_main]

libfuzzer_sys::fuzz_target!(init: askgate_fuzz::init(), |input: &str| askgate_fuzz::shell(input));
