//! Turns a page's events into the lines of a log, in which each thing that the console shows in red is an `ERROR:`.

use serde_json::Value;

const ERROR: &str = "ERROR: ";
/// Newer versions of Chromium end the WebSockets of a page that they freeze, and say this of each.
const FROZEN: &str = "failed: Page entered Back-Forward Cache";

/// What an event of the DevTools protocol adds to the log.
pub fn lines(method: &str, event: &Value) -> Vec<String> {
    let (text, is_error) = match method {
        "Runtime.consoleAPICalled" => {
            let words: Vec<_> = event["args"].as_array().into_iter().flatten().map(describe).collect();
            (words.join(" "), event["type"] == "error" || event["type"] == "assert")
        }
        "Runtime.exceptionThrown" => (exception(&event["exceptionDetails"]), true),
        // Failed loads, and the consoles of the page's workers.
        "Log.entryAdded" => {
            let [text, url] = ["text", "url"].map(|key| event["entry"][key].as_str().unwrap_or_default());
            (format!("{text} {url}"), event["entry"]["level"] == "error" && !text.contains(FROZEN))
        }
        "Page.javascriptDialogOpening" => (format!("a dialog blocks the page: {}", event["message"]), true),
        "Inspector.targetCrashed" => ("the tab has crashed".to_owned(), true),
        _ => return Vec::new(),
    };
    let mut lines: Vec<_> = text.lines().map(|line| line.trim_end().to_owned()).collect();
    // Godot writes each line of an error by itself, and indents all but the first.
    let is_unmarked = |line: &&mut String| !line.contains(ERROR) && !line.starts_with([' ', '\t']);
    if let Some(first) = lines.first_mut().filter(|_| is_error).filter(is_unmarked) {
        // A log may hold Godot's warnings, but a player sees them as errors here.
        *first = format!("{ERROR}{}", first.replace("WARNING: ", "warning: "));
    }
    lines
}

pub fn exception(details: &Value) -> String {
    format!("{} {}", details["text"].as_str().unwrap_or_default(), describe(&details["exception"]))
}

fn describe(object: &Value) -> String {
    let text = object["value"].as_str().or(object["description"].as_str());
    text.map_or_else(|| object["value"].to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    fn logged(kind: &str, text: &str) -> Vec<String> {
        super::lines("Runtime.consoleAPICalled", &json!({"type": kind, "args": [{"value": text}]}))
    }

    #[test]
    fn whatever_is_red_is_marked_as_an_error_once() {
        assert_eq!(logged("log", "ready"), ["ready"]);
        assert_eq!(logged("error", "aborted\nin main"), ["ERROR: aborted", "in main"]);
        assert_eq!(logged("error", "WARNING: slow"), ["ERROR: warning: slow"]);
        assert_eq!(logged("error", "SCRIPT ERROR: no gold"), ["SCRIPT ERROR: no gold"]);
        assert_eq!(logged("error", "   at: main.gd:3"), ["   at: main.gd:3"]);
    }
}
