//! Which web pages may use a server.
//!
//! A browser names a page's site in `Origin`, and no page can change that. A program sends none, or what it likes, so
//! this keeps out other sites and not other programs.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use url::{Host, Url};

const EXPECTED: &str = "expected a site such as game.example, https://*.itch.zone or localhost:8060";

/// The default is for a server inside a game, which no site that its player visits should reach.
#[derive(Clone, Debug, PartialEq)]
pub struct AllowedOrigins(Vec<Pattern>);

#[derive(Clone, Debug, PartialEq)]
enum Pattern {
    Any,
    /// Pages from the browser's own machine or its local network.
    Local,
    /// `None` stands for any scheme or port.
    Site {
        scheme: Option<String>,
        host: String,
        is_wildcard: bool,
        port: Option<u16>,
    },
}

impl AllowedOrigins {
    pub fn any() -> Self {
        Self(vec![Pattern::Any])
    }

    /// The default, and the site of a game's own `page` if that is an address.
    pub fn local_and(page: &str) -> Self {
        let site = Pattern::parse(page.trim()).ok().filter(|it| matches!(it, Pattern::Site { .. }));
        Self([Pattern::Local].into_iter().chain(site).collect())
    }

    pub(super) fn allows_any(&self) -> bool {
        self.0.contains(&Pattern::Any)
    }

    /// Any site can make a browser say `null`, so that is no URL here either.
    pub(super) fn allows(&self, origin: &str) -> bool {
        self.allows_any() || Url::parse(origin).is_ok_and(|url| self.0.iter().any(|it| it.matches(&url)))
    }
}

impl Default for AllowedOrigins {
    fn default() -> Self {
        Self(vec![Pattern::Local])
    }
}

impl FromIterator<Self> for AllowedOrigins {
    fn from_iter<I: IntoIterator<Item = Self>>(lists: I) -> Self {
        Self(lists.into_iter().flat_map(|list| list.0).collect())
    }
}

/// Takes sites with commas or spaces between them, and the words `*`, `local` and `none`.
impl FromStr for AllowedOrigins {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split([',', ' ', '\t', '\r', '\n']).filter(|it| !it.is_empty()).collect();
        if words.is_empty() {
            return Err(format!("{EXPECTED}, or * for any, or none"));
        }
        let sites = words.iter().filter(|word| !word.eq_ignore_ascii_case("none"));
        let parse = |word: &&str| Pattern::parse(word).map_err(|cause| format!("{word:?}: {cause}"));
        sites.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for AllowedOrigins {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let words: Vec<_> = self.0.iter().map(Pattern::to_string).collect();
        if words.is_empty() { out.write_str("none") } else { out.write_str(&words.join(",")) }
    }
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.to_lowercase();
        match &*text {
            "*" => return Ok(Self::Any),
            "local" => return Ok(Self::Local),
            "null" => return Err("any site can have this origin"),
            _ => {}
        }
        // A page's query may hold another URL.
        let (scheme, rest) =
            match text.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?', '#'])) {
                Some(("ws" | "wss", _)) => return Err("name the game's page, not the server"),
                Some(("file", _)) => return Err("a page that is opened as a file has no origin"),
                Some((scheme, _)) if !is_scheme(scheme) => return Err(EXPECTED),
                Some((scheme, rest)) => (Some(scheme.to_owned()), rest),
                None => (None, &*text),
            };
        let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
        let (name, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((name, "*")) => (name, None),
            Some((name, port)) => (name, Some(port.parse().ok().filter(|port| *port > 0).ok_or(EXPECTED)?)),
            None => (authority, scheme.as_deref().and_then(default_port)),
        };
        let parent = name.strip_prefix("*.");
        let host = match Host::parse(parent.unwrap_or(name).trim_end_matches('.')).map_err(|_| EXPECTED)? {
            Host::Domain(name) if name.contains('*') => {
                return Err("a * can only stand for the whole of a first part");
            }
            Host::Domain(name) if name.split('.').all(is_label) => name,
            address @ (Host::Ipv4(_) | Host::Ipv6(_)) if parent.is_none() => address.to_string(),
            _ => return Err(EXPECTED),
        };
        Ok(Self::Site { scheme, host, is_wildcard: parent.is_some(), port })
    }

    fn matches(&self, origin: &Url) -> bool {
        let name = origin.host_str().unwrap_or_default().trim_end_matches('.');
        match self {
            Self::Any => true,
            Self::Local => origin.host().is_some_and(is_local),
            Self::Site { scheme, host, is_wildcard, port } => {
                let before = name.strip_suffix(host.as_str());
                before.is_some_and(
                    |before| if *is_wildcard { before.ends_with('.') } else { before.is_empty() },
                ) && scheme.as_ref().is_none_or(|scheme| scheme == origin.scheme())
                    && port.is_none_or(|port| Some(port) == origin.port_or_known_default())
            }
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (scheme, host, is_wildcard, port) = match self {
            Self::Any => return out.write_str("*"),
            Self::Local => return out.write_str("local"),
            Self::Site { scheme, host, is_wildcard, port } => (scheme, host, *is_wildcard, *port),
        };
        scheme.iter().try_for_each(|scheme| write!(out, "{scheme}://"))?;
        write!(out, "{}{host}", if is_wildcard { "*." } else { "" })?;
        match port {
            _ if port == scheme.as_deref().and_then(default_port) => Ok(()),
            Some(port) => write!(out, ":{port}"),
            None => out.write_str(":*"),
        }
    }
}

fn default_port(scheme: &str) -> Option<u16> {
    match scheme {
        "http" => Some(80),
        "https" => Some(443),
        _ => None,
    }
}

fn is_scheme(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

fn is_label(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Nobody on the internet can serve a page under such an address or name.
fn is_local(host: Host<&str>) -> bool {
    let ip = match host {
        Host::Domain(name) => {
            return name == "localhost" || [".localhost", ".local"].iter().any(|end| name.ends_with(end));
        }
        Host::Ipv4(ip) => ip.into(),
        Host::Ipv6(ip) => ip.to_canonical(),
    };
    match ip {
        IpAddr::V4(ip) => ip.is_loopback() || ip.is_private() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_people_type_lets_in_what_they_mean_and_nothing_else() {
        for (typed, shown, allowed, refused) in [
            (
                "game.example",
                "game.example",
                "https://game.example http://game.example:8060 https://game.example.",
                "https://www.game.example https://mygame.example https://game.example.test null",
            ),
            ("https://Game.Example/", "https://game.example", "https://game.example", "http://game.example"),
            (
                "https://game.example:443/play/index.html?from=http://a.test#secret",
                "https://game.example",
                "https://game.example",
                "https://game.example:8443 http://a.test",
            ),
            ("game.example/?from=http://a.test", "game.example", "http://game.example", "http://a.test"),
            (
                "https://*.itch.zone",
                "https://*.itch.zone",
                "https://html-classic.itch.zone https://a.b.itch.zone",
                "https://itch.zone https://glitch.zone https://a.itch.zone.test http://a.itch.zone",
            ),
            (
                "localhost:8060",
                "localhost:8060",
                "http://localhost:8060",
                "http://localhost http://127.0.0.1:8060",
            ),
            ("http://[::1]:*", "http://[::1]:*", "http://[::1]:8060 http://[::1]", "https://[::1]"),
            ("Игра.example", "xn--80afo7a.example", "https://xn--80afo7a.example", "https://example"),
            ("capacitor://localhost", "capacitor://localhost", "capacitor://localhost", "http://localhost"),
            (
                " a.test, b.test:81 c.test,",
                "a.test,b.test:81,c.test",
                "http://b.test:81 http://c.test",
                "http://b.test",
            ),
            (
                "local",
                "local",
                "http://localhost:8060 http://192.168.1.5 https://[fd00::1] http://desk.local",
                "http://203.0.113.5 http://localhost.site.test http://10.0.0.1.site.test null",
            ),
            ("None", "none", "", "http://none http://localhost"),
            ("*", "*", "https://site.test null", ""),
        ] {
            let list: AllowedOrigins = typed.parse().unwrap();
            assert_eq!((list.to_string().as_str(), shown.parse()), (shown, Ok(list.clone())));
            for (origins, expected) in [(allowed, true), (refused, false)] {
                origins
                    .split_whitespace()
                    .for_each(|it| assert_eq!(list.allows(it), expected, "{typed}: {it}"));
            }
        }
    }

    #[test]
    fn what_could_never_match_is_refused_with_its_cause() {
        for (typed, cause) in [
            (" , ", "or * for any"),
            ("null", "any site can"),
            ("a.test,wss://relay.test", "\"wss://relay.test\": name the game's page"),
            ("file:///game/index.html", "has no origin"),
            ("*itch.zone", "a * can only"),
            ("https://*", "a * can only"),
            (".itch.zone", EXPECTED),
            ("a.test;b.test", EXPECTED),
            ("\"https://a.test\"", EXPECTED),
            ("https:/a.test", EXPECTED),
            ("a.test:99999", EXPECTED),
            ("*.10.0.0.1", EXPECTED),
        ] {
            let error = typed.parse::<AllowedOrigins>().unwrap_err();
            assert!(error.contains(cause), "{typed}: {error}");
        }
    }
}
