//! Rules of nftables that count or lose some of a host's packets for a while.

use anyhow::{Context, Result};

use crate::Host;
use crate::network::fresh_name;

/// It applies to the packets that arrive at the host, before any address is translated. On a router that is both
/// directions. Dropping this leaves the rule in force.
pub struct Rule {
    host: Host,
    table: String,
}

impl Rule {
    /// Counts the packets that match, such as `ip daddr 10.77.0.2`.
    pub fn count(host: &Host, matching: &str) -> Result<Self> {
        Self::add(host, matching, "")
    }

    /// Loses the packets that match, without a word to their sender.
    pub fn lose(host: &Host, matching: &str) -> Result<Self> {
        Self::add(host, matching, "drop")
    }

    fn add(host: &Host, matching: &str, verdict: &str) -> Result<Self> {
        let table = fresh_name("rule");
        let chain = format!("type filter hook prerouting priority raw; {matching} counter {verdict};");
        host.shell(&format!("nft 'table inet {table} {{ chain arriving {{ {chain} }}; }}'"))?;
        Ok(Self { host: host.clone(), table })
    }

    /// How many have matched so far.
    pub fn packets(&self) -> Result<u64> {
        let listing = self.host.shell(&format!("nft list table inet {}", self.table))?;
        let count = listing.split_whitespace().skip_while(|word| *word != "packets").nth(1);
        Ok(count.context("the rule has no counter")?.parse()?)
    }

    pub fn remove(self) -> Result<()> {
        self.host.shell(&format!("nft delete table inet {}", self.table)).map(drop)
    }
}
