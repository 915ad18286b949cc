//! The argument of `simulate_link`.

use deltaplan_zone::client::LinkQuality;
use godot::prelude::*;

use crate::convert::{as_number, as_string};

pub fn quality_of(link: &Variant) -> Result<LinkQuality, String> {
    let Ok(settings) = link.try_to::<AnyDictionary>() else {
        let name = as_string(link).unwrap_or_default().trim().to_lowercase();
        let preset = LinkQuality::PRESETS.into_iter().find(|(known, _)| *known == name);
        let names = LinkQuality::PRESETS.map(|(known, _)| known).join(", ");
        return preset
            .map(|(_, quality)| quality)
            .ok_or_else(|| format!("{link} is not a Dictionary or one of {names}"));
    };
    let mut quality = LinkQuality::default();
    for (key, value) in settings.iter_shared() {
        let (setting, per_unit, most) = match as_string(&key).unwrap_or_default().as_str() {
            "latency_ms" => (&mut quality.latency_s, 1000.0, 10_000.0),
            "jitter_ms" => (&mut quality.jitter_s, 1000.0, 10_000.0),
            "state_loss" => (&mut quality.state_loss, 1.0, 1.0),
            "stall_every_s" => (&mut quality.stall_every_s, 1.0, 3600.0),
            "stall_s" => (&mut quality.stall_s, 1.0, 3600.0),
            "packet_loss" => (&mut quality.packet_loss, 1.0, 1.0),
            "packet_reorder" => (&mut quality.packet_reorder, 1.0, 1.0),
            _ => {
                return Err(format!(
                    "{key} is not latency_ms, jitter_ms, state_loss, stall_every_s, stall_s, packet_loss or packet_reorder"
                ));
            }
        };
        let number = as_number(&value).filter(|number| (0.0..=most).contains(number));
        *setting = number.ok_or_else(|| format!("{key} must be a number from 0 to {most}"))? / per_unit;
    }
    Ok(quality)
}
