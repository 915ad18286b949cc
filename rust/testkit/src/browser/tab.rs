//! A browser's tabs, and what a player can do to one.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::chromium::Chromium;
use super::console;
use crate::Host;

const TIMEOUT: Duration = Duration::from_secs(180);
/// A page calls this function with its exit code to end its log.
const EXIT: &str = "endLog";
/// Pixels are drawn in software, so each one costs.
const SMALL: [u32; 2] = [64, 64];

/// One profile. It runs while this or any of its tabs exists.
pub struct Browser(Arc<Chromium>);

impl Browser {
    /// It also trusts the certificates of these keys, each named by the SHA-256 of its SubjectPublicKeyInfo.
    pub fn start<'a>(host: impl Into<Option<&'a Host>>, trusted_keys: &[[u8; 32]]) -> Result<Self> {
        let keys: Vec<_> = trusted_keys.iter().map(|hash| BASE64_STANDARD.encode(hash)).collect();
        let flags = [format!("--ignore-certificate-errors-spki-list={}", keys.join(","))];
        Ok(Self(Chromium::start(host.into(), &flags)?.into()))
    }

    /// An empty tab. Each has a window of its own, so that it hides no other.
    pub fn tab(&self) -> Result<Tab> {
        let made =
            self.0.call(None, "Target.createTarget", json!({"url": "about:blank", "newWindow": true}))?;
        Tab::attach(&self.0, &made)
    }
}

/// Dropping it closes the tab.
pub struct Tab {
    chromium: Arc<Chromium>,
    target: String,
    session: String,
}

impl Tab {
    fn attach(chromium: &Arc<Chromium>, target: &Value) -> Result<Self> {
        let target = target["targetId"].as_str().context("a target has an id")?.to_owned();
        let attached =
            chromium.call(None, "Target.attachToTarget", json!({"targetId": target, "flatten": true}))?;
        let session = attached["sessionId"].as_str().context("a session has an id")?.to_owned();
        let tab = Self { chromium: chromium.clone(), target, session };
        for domain in ["Runtime", "Log", "Page", "Inspector"] {
            tab.call(&format!("{domain}.enable"), json!({}))?;
        }
        tab.call("Runtime.addBinding", json!({"name": EXIT}))?;
        tab.resize(SMALL, false).map(|()| tab)
    }

    /// Any method of the DevTools protocol.
    pub fn call(&self, method: &str, parameters: Value) -> Result<Value> {
        self.chromium.call(Some(&self.session), method, parameters)
    }

    /// The lines of the console from now on, until the page calls `endLog(code)` or crashes.
    pub fn log(&self) -> Receiver<String> {
        let (sender, receiver) = mpsc::channel();
        let mut sender = Some(sender);
        self.chromium.listen(&self.session, move |method, event| {
            let mut lines = console::lines(method, event);
            let has_exited = method == "Runtime.bindingCalled";
            if has_exited && event["payload"] != "0" {
                lines.push(format!("ERROR: the page's program ended with the code {}", event["payload"]));
            }
            for line in lines {
                let _ = sender.as_ref().map(|sender| sender.send(line));
            }
            sender.take_if(|_| has_exited || method == "Inspector.targetCrashed");
        });
        receiver
    }

    /// Runs a script ahead of the scripts of each page that the tab loads from now on.
    pub fn prepare(&self, script: &str) -> Result<()> {
        self.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": script})).map(drop)
    }

    /// As typing the URL does. If only its fragment is new, the page stays.
    pub fn go_to(&self, url: &str) -> Result<()> {
        let outcome = self.call("Page.navigate", json!({"url": url}))?;
        ensure!(outcome["errorText"].is_null(), "cannot open {url}: {}", outcome["errorText"]);
        Ok(())
    }

    pub fn reload(&self) -> Result<()> {
        self.call("Page.reload", json!({})).map(drop)
    }

    /// The expression's value. A promise is awaited.
    pub fn evaluate(&self, expression: &str) -> Result<Value> {
        let parameters = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut outcome = self.call("Runtime.evaluate", parameters)?;
        match &outcome["exceptionDetails"] {
            Value::Null => Ok(outcome["result"]["value"].take()),
            details => bail!("`{expression}` fails: {}", console::exception(details)),
        }
    }

    pub fn wait_until(&self, expression: &str) -> Result<()> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            // It fails while one page gives way to the next.
            let value = self.evaluate(expression);
            if matches!(value, Ok(Value::Bool(true))) {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "a page waited in vain for `{expression}`: {value:?}");
            sleep(Duration::from_millis(100));
        }
    }

    /// An empty tab with a copy of this one's sessionStorage, as "Duplicate" makes.
    pub fn duplicate(&self) -> Result<Self> {
        let open = json!({"expression": "void open('about:blank', '', 'popup')", "userGesture": true});
        self.call("Runtime.evaluate", open)?;
        let targets = self.chromium.call(None, "Target.getTargets", json!({}))?;
        let is_new = |it: &&Value| it["openerId"] == self.target && it["attached"] == false;
        let copy = targets["targetInfos"].as_array().into_iter().flatten().find(is_new);
        Self::attach(&self.chromium, copy.context("the page has opened no window")?)
    }

    /// Minimises the window. Animation frames stop and timers are throttled, as behind another tab.
    pub fn hide(&self) -> Result<()> {
        self.set_window("minimized")?;
        self.wait_until("document.visibilityState == 'hidden'")
    }

    pub fn show(&self) -> Result<()> {
        self.set_window("normal")?;
        self.wait_until("document.visibilityState == 'visible'")
    }

    /// Stops all of a hidden page's callbacks and workers, as a locked phone does.
    pub fn set_frozen(&self, is_frozen: bool) -> Result<()> {
        let state = if is_frozen { "frozen" } else { "active" };
        self.call("Page.setWebLifecycleState", json!({"state": state})).map(drop)
    }

    /// Sets the page's size in CSS pixels. A phone has a touch screen, if that is set before the page loads.
    pub fn resize(&self, [width, height]: [u32; 2], is_phone: bool) -> Result<()> {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_phone});
        self.call("Emulation.setDeviceMetricsOverride", metrics)?;
        self.call("Emulation.setTouchEmulationEnabled", json!({"enabled": is_phone})).map(drop)
    }

    pub fn click(&self, [x, y]: [f64; 2]) -> Result<()> {
        for (kind, button) in [("mouseMoved", "none"), ("mousePressed", "left"), ("mouseReleased", "left")] {
            let event = json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event)?;
        }
        Ok(())
    }

    pub fn touch(&self, [x, y]: [f64; 2]) -> Result<()> {
        for (kind, points) in [("touchStart", json!([{"x": x, "y": y}])), ("touchEnd", json!([]))] {
            self.call("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}))?;
        }
        Ok(())
    }

    /// A PNG file's bytes.
    pub fn screenshot(&self) -> Result<Vec<u8>> {
        let picture = self.call("Page.captureScreenshot", json!({}))?;
        Ok(BASE64_STANDARD.decode(picture["data"].as_str().context("a screenshot has data")?)?)
    }

    /// The CPU time of the page's main thread so far: frames, socket callbacks, timers and the browser's own work.
    pub fn main_thread_time(&self) -> Result<Duration> {
        self.call("Performance.enable", json!({}))?;
        let all = self.call("Performance.getMetrics", json!({}))?;
        let time = all["metrics"].as_array().into_iter().flatten().find(|it| it["name"] == "ThreadTime");
        Ok(Duration::from_secs_f64(time.and_then(|it| it["value"].as_f64()).context("no ThreadTime")?))
    }

    fn set_window(&self, state: &str) -> Result<()> {
        let window =
            self.chromium.call(None, "Browser.getWindowForTarget", json!({"targetId": self.target}))?;
        let change = json!({"windowId": window["windowId"], "bounds": {"windowState": state}});
        self.chromium.call(None, "Browser.setWindowBounds", change).map(drop)
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        let _ = self.chromium.call(None, "Target.closeTarget", json!({"targetId": self.target}));
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::browser::{MISSING, is_installed};
    use crate::{isolated, scratch, skip};

    const PAGE: &str = "<script>
        seen = [];
        for (const kind of ['click', 'touchend', 'freeze']) document.addEventListener(kind, () => seen.push(kind));
        console.log('loaded'); throw new Error('on purpose');
    </script>";

    #[test]
    fn a_tab_logs_takes_input_hides_freezes_and_is_duplicated() -> Result<()> {
        if !is_installed() {
            return skip(MISSING);
        }
        isolated(|| {
            let (folder, tab) = (scratch()?, Browser::start(None, &[])?.tab()?);
            let (file, log) = (folder.path().join("page.html"), tab.log());
            std::fs::write(&file, PAGE)?;
            tab.go_to(&format!("file://{}", file.display()))?;
            assert_eq!(log.recv_timeout(TIMEOUT)?, "loaded");
            assert_eq!(log.recv_timeout(TIMEOUT)?, "ERROR: Uncaught Error: on purpose");

            tab.evaluate("new Promise(requestAnimationFrame)")?;
            tab.click([9.0, 9.0]).and_then(|()| tab.wait_until("seen.includes('click')"))?;
            tab.resize(SMALL, true)?;
            tab.touch([9.0, 9.0]).and_then(|()| tab.wait_until("seen.includes('touchend')"))?;
            assert!(tab.screenshot()?.starts_with(b"\x89PNG") && !tab.main_thread_time()?.is_zero());

            tab.evaluate("sessionStorage.seat = 'taken'")?;
            assert_eq!(tab.duplicate()?.evaluate("sessionStorage.seat")?, "taken");

            tab.hide()?;
            tab.evaluate("requestAnimationFrame(() => seen.push('frame'))")?;
            tab.set_frozen(true)
                .and_then(|()| tab.wait_until("seen.at(-1) == 'freeze' && !seen.includes('frame')"))?;
            tab.set_frozen(false).and_then(|()| tab.show())?;
            tab.wait_until("seen.includes('frame')")
        })
    }
}
