//! The classic playback rate has three speeds, and takes its delay from the deviation of arrivals.

/// The settings of [`Timeline::classic`](crate::Timeline::classic).
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct ClassicSettings {
    /// The seconds between snapshots.
    pub send_interval: f64,
    /// The delay in send intervals, when it is not dynamic.
    pub buffer_multiplier: f64,
    /// A dynamic delay is one send interval, plus the deviation of arrivals, plus the tolerance.
    pub dynamic: bool,
    /// The safety margin of a dynamic delay, in send intervals.
    pub tolerance: f64,
    /// Playback is faster by this fraction when it is behind, and slower when it is ahead.
    pub catchup_speed: f64,
    pub slowdown_speed: f64,
    /// The speed changes when playback is this many send intervals behind or ahead.
    pub catchup_threshold: f64,
    pub slowdown_threshold: f64,
    /// The seconds over which the drift and the gaps between arrivals are averaged.
    pub drift_seconds: f64,
    pub delivery_seconds: f64,
}

impl ClassicSettings {
    /// Mirror's defaults of that time.
    pub fn new(send_interval: f64) -> Self {
        Self {
            send_interval,
            buffer_multiplier: 2.0,
            dynamic: true,
            tolerance: 1.0,
            catchup_speed: 0.01,
            slowdown_speed: 0.01,
            catchup_threshold: 1.0,
            slowdown_threshold: 1.0,
            drift_seconds: 1.0,
            delivery_seconds: 2.0,
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Classic {
    pub settings: ClassicSettings,
    drift: Average,
    delivery: Average,
    pub delay: f64,
    pub time_scale: f64,
}

impl Classic {
    pub fn new(settings: ClassicSettings) -> Self {
        let interval = settings.send_interval;
        Self {
            settings,
            drift: Average::over(settings.drift_seconds / interval),
            delivery: Average::over(settings.delivery_seconds / interval),
            delay: interval * settings.buffer_multiplier,
            time_scale: 1.0,
        }
    }

    /// This runs before each insert, so the delay depends only on earlier snapshots.
    pub fn adjust_delay(&mut self, extra_delay: f64) {
        let ClassicSettings { send_interval, buffer_multiplier, tolerance, .. } = self.settings;
        let needed = match self.settings.dynamic {
            true => send_interval * (1.0 + tolerance) + self.delivery.variance.sqrt(),
            false => send_interval * buffer_multiplier,
        };
        self.delay = needed + extra_delay;
    }

    /// `gap` is between the arrivals of the two newest snapshots, and `lead` is how far the one
    /// just inserted is ahead of the timeline.
    pub fn observe(&mut self, gap: Option<f64>, lead: f64) {
        if let Some(gap) = gap {
            self.delivery.add(gap);
        }
        let settings = self.settings;
        let behind = self.drift.add(lead) - self.delay;
        self.time_scale = if behind > settings.send_interval * settings.catchup_threshold {
            1.0 + settings.catchup_speed
        } else if behind < -settings.send_interval * settings.slowdown_threshold {
            1.0 - settings.slowdown_speed
        } else {
            1.0
        };
    }
}

/// An exponential moving average, with its variance.
#[derive(Debug, Clone)]
struct Average {
    weight: f64,
    mean: Option<f64>,
    variance: f64,
}

impl Average {
    fn over(samples: f64) -> Self {
        Self { weight: (2.0 / (samples + 1.0)).min(1.0), mean: None, variance: 0.0 }
    }

    /// Returns the new mean.
    fn add(&mut self, sample: f64) -> f64 {
        let mean = self.mean.get_or_insert(sample);
        let error = sample - *mean;
        *mean += self.weight * error;
        self.variance = (1.0 - self.weight) * (self.variance + self.weight * error * error);
        *mean
    }
}
