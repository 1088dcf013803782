#![no_main]

libfuzzer_sys::fuzz_target!(init: askgate::fuzz::init(), |input: &str| askgate::fuzz::shell(input));
