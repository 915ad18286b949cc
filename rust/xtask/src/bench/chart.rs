//! The picture of delay against load.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

/// Told apart with any kind of colour vision.
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(0, 158, 115),
];
const FONT: (&str, u32) = ("sans-serif", 17);

pub struct Curve {
    pub name: &'static str,
    /// Full zones, and the p99 delay there in milliseconds.
    pub points: Vec<(f64, f64)>,
}

pub fn delay_against_load(file: &Path, curves: &[Curve], behind_ms: f64) -> Result<()> {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let widest = points().map(|(zones, _)| *zones).fold(1.0, f64::max) * 1.03;
    let shortest = points().map(|(_, delay)| *delay).fold(1.0, f64::min) / 1.5;
    let longest = points().map(|(_, delay)| *delay).fold(behind_ms, f64::max) * 1.5;

    let canvas = SVGBackend::new(file, (760, 420)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .margin(16)
        .x_label_area_size(48)
        .y_label_area_size(64)
        .build_cartesian_2d(0.0..widest, (shortest..longest).log_scale())?;
    chart
        .configure_mesh()
        .x_desc("Full zones (2,400 deliveries a second each)")
        .y_desc("Delay p99, ms")
        .x_label_formatter(&|zones| format!("{zones}"))
        .y_label_formatter(&|delay| format!("{delay}"))
        .label_style(FONT)
        .max_light_lines(0)
        .draw()?;
    chart.draw_series(DashedLineSeries::new([(0.0, behind_ms), (widest, behind_ms)], 6, 6, BLACK.into()))?;
    for (curve, colour) in curves.iter().zip(COLOURS) {
        let style = colour.filled().stroke_width(2);
        chart
            .draw_series(LineSeries::new(curve.points.clone(), style).point_size(3))?
            .label(curve.name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::LowerRight).label_font(FONT).background_style(WHITE).draw()?;
    Ok(canvas.present()?)
}
