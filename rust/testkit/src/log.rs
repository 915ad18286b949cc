//! Judges what Godot printed.

/// A script prints this and a text before it provokes an error or a warning that holds the text.
const EXPECT: &str = "expect error:";
/// The same for one that may not come at all.
const ALLOW: &str = "allow error:";
/// The same for a script error, which a test of faulty rules provokes on purpose.
const EXPECT_SCRIPT_ERROR: &str = "expect failing script:";
/// Only ENet logs this, whenever the engine sends to a peer in the moment between its disconnect and the signal.
const ENET_DISCONNECTING: &str = ", max channels: 0";
const SCRIPT_ERROR: &str = "SCRIPT ERROR: ";
/// No ordinary expectation excuses these.
const FATAL: [&str; 5] = ["script error", "panic", "leaked", "still in use at exit", "program crashed"];

/// Script errors, panics, leaks, errors that nobody expected, and expected ones that never came.
pub fn faults(lines: &[String]) -> Vec<String> {
    let mut faults = Vec::new();
    let mut expected: Vec<(&str, bool)> = Vec::new();
    let mut scripted: Vec<&str> = Vec::new();
    for line in lines {
        let lowercase = line.to_lowercase();
        if let Some(text) = line.strip_prefix(EXPECT) {
            expected.push((text.trim(), false));
        } else if let Some(text) = line.strip_prefix(ALLOW) {
            expected.push((text.trim(), true));
        } else if let Some(text) = line.strip_prefix(EXPECT_SCRIPT_ERROR) {
            scripted.push(text.trim());
        } else if line
            .strip_prefix(SCRIPT_ERROR)
            .is_some_and(|it| scripted.iter().any(|text| it.contains(text)))
        {
            continue;
        } else if FATAL.iter().any(|sign| lowercase.contains(sign)) {
            faults.push(line.clone());
        } else if line.contains("ERROR: ") || line.contains("WARNING: ") {
            let mut excused = line.contains("WARNING: ") || line.contains(ENET_DISCONNECTING);
            for (_, seen) in expected.iter_mut().filter(|(text, _)| line.contains(text)) {
                *seen = true;
                excused = true;
            }
            if !excused {
                faults.push(line.clone());
            }
        }
    }
    let missing = expected.iter().filter(|(_, seen)| !seen);
    faults.extend(missing.map(|(text, _)| format!("no error or warning said {text:?}")));
    faults
}

#[cfg(test)]
mod tests {
    fn faults(log: &str) -> Vec<String> {
        super::faults(&log.lines().map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn an_error_is_a_fault_unless_expected_beforehand() {
        assert_eq!(faults("ERROR: bad pos\nexpect error: pos\nERROR: bad pos.y"), ["ERROR: bad pos"]);
        assert!(faults("WARNING: slow\nall is well").is_empty());
    }

    #[test]
    fn an_expected_error_must_come() {
        assert_eq!(faults("expect error: pos"), ["no error or warning said \"pos\""]);
        assert!(faults("expect error: cable\nWARNING: no cable").is_empty());
    }

    #[test]
    fn an_allowed_error_need_not_come() {
        assert!(faults("allow error: pos").is_empty());
        assert_eq!(faults("allow error: pos\nERROR: bad pos\nERROR: bad rot"), ["ERROR: bad rot"]);
    }

    #[test]
    fn a_script_may_fail_on_purpose() {
        let log = "expect failing script: glod\nSCRIPT ERROR: no glod\nSCRIPT ERROR: no gold";
        assert_eq!(faults(log), ["SCRIPT ERROR: no gold"]);
    }

    #[test]
    fn no_ordinary_expectation_excuses_a_script_error_a_panic_or_a_leak() {
        for line in
            ["SCRIPT ERROR: x", "ERROR: [panic src/lib.rs:1] x", "WARNING: ObjectDB instances leaked: x"]
        {
            assert!(faults(&format!("expect error: x\n{line}")).contains(&line.to_owned()));
        }
    }
}
