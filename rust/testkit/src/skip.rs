//! Checks that can't run on this machine.

use std::io::Write;

use anyhow::{Result, bail};

/// Says why a check can't run on this machine. In CI nothing may be skipped, so there it fails.
pub fn skip(reason: &str) -> Result<()> {
    if std::env::var("CI").is_ok_and(|value| value == "true") {
        bail!("cannot skip in CI: {reason}");
    }
    // Not eprintln!, which the test runner hides when a test passes.
    writeln!(std::io::stderr(), "skipped {}: {reason}", std::thread::current().name().unwrap_or("a check"))?;
    Ok(())
}
