//! The hosts that ask the gate. Each only translates its own JSON to calls, and verdicts back.

pub(crate) mod claude_code;

use std::io::{self, Read, Write};

use anyhow::{Result, bail};
use serde::Serialize;

use crate::text::without_bom;

const LARGEST_INPUT: usize = 16 << 20;

/// All of stdin, or one byte more than is accepted.
fn read_stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    io::stdin().lock().take(LARGEST_INPUT as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn as_text(bytes: &[u8]) -> Result<&str> {
    match str::from_utf8(bytes) {
        _ if bytes.len() > LARGEST_INPUT => {
            bail!("the input is over the limit of 16 MiB; make the call smaller")
        }
        Ok(text) if text.trim().is_empty() => bail!("the input is empty; send one JSON object on stdin"),
        Ok(text) => Ok(without_bom(text)),
        Err(why) => bail!("the input is not UTF-8 at byte {}; send it as UTF-8", why.valid_up_to()),
    }
}

/// Prints one whole JSON line in one write: given half an object, Claude Code runs the call.
fn print(reply: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(reply)?;
    line.push(b'\n');
    let mut stdout = io::stdout().lock();
    stdout.write_all(&line)?;
    Ok(stdout.flush()?)
}
