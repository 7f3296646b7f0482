//! The cluster adjustment is our own, so this is the evidence for it. `--nocapture` prints the
//! extremes that results/README.md quotes.

use std::collections::BTreeMap;

use pressgauge_stats::{ClusterTally, Paired, Verdict, VerdictInputs};
use rand_mt::Mt64;

use crate::independent;

const RUNS: usize = 4000;
pub(crate) const MARGIN: f64 = 0.05;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Setting {
    pub(crate) clusters: usize,
    /// The sizes of the clusters, which are taken in turn.
    pub(crate) sizes: &'static [u64],
    pub(crate) loss: f64,
    /// The part of the loss that comes from wholly ruined payloads.
    pub(crate) ruin: f64,
    /// The share of pairs that disagree by chance, either way.
    pub(crate) noise: f64,
}

impl Setting {
    /// The aim is 93%. The grid also holds the two known ways of falling short, to keep them in view.
    fn coverage_floor(&self) -> (&'static str, f64) {
        if self.sizes.contains(&15) && self.loss > MARGIN && self.ruin > 0.0 {
            // A few large clusters hold most pairs, and a sample can miss that several are ruined.
            ("skewed, past the margin", 0.88)
        } else if self.loss > 2.0 * MARGIN {
            // With a fifth of 40 independent pairs lost, even the unadjusted interval covers 92.8%.
            ("far past the margin", 0.92)
        } else {
            ("all others", 0.93)
        }
    }
}

pub(crate) fn settings() -> Vec<Setting> {
    let mut settings = Vec::new();
    for clusters in [12, 40, 150] {
        for sizes in [&[1][..], &[5], &[2, 3, 5, 10], &[1, 1, 1, 1, 1, 15]] {
            let losses = [MARGIN, 0.1, 0.2].into_iter().flat_map(|loss| [0.0, 0.5, 1.0].map(|ruin| (loss, ruin)));
            for (loss, ruin) in losses.chain([(0.0, 0.0)]) {
                settings.extend([0.0, 0.1].map(|noise| Setting { clusters, sizes, loss, ruin, noise }));
            }
        }
    }
    settings
}

fn sample(setting: Setting, random: &mut Mt64) -> Paired {
    Paired::of(tallies(setting, random)).unwrap()
}

pub(crate) fn tallies(setting: Setting, random: &mut Mt64) -> Vec<ClusterTally> {
    let mut uniform = || random.next_u64() as f64 / u64::MAX as f64;
    let ruined_share = setting.loss * setting.ruin;
    let scattered_loss = (setting.loss - ruined_share) / (1.0 - ruined_share);
    let clusters = setting.sizes.iter().cycle().take(setting.clusters).map(|&size| {
        let mut tally = ClusterTally::default();
        let is_ruined = uniform() < ruined_share;
        for _ in 0..size {
            let draw = uniform();
            let gained = !is_ruined && draw < setting.noise / 2.0;
            let lost = is_ruined || (!gained && draw < setting.noise + scattered_loss);
            tally.record(!gained, !lost);
        }
        tally
    });
    clusters.collect()
}

#[test]
fn intervals_cover_and_preserved_is_rarely_false() {
    let damage_control = Some(independent(0, 0, 100, 0));
    let mut random = Mt64::new(1);
    let (mut least_coverage, mut most_false) = (BTreeMap::new(), 0.0_f64);
    for setting in settings() {
        let (mut covered, mut preserved) = (0, 0);
        // These come close to the limit on a false `preserved`, so chance must not decide them.
        let runs =
            if setting.loss == MARGIN && setting.clusters > 73 && setting.ruin == 1.0 { 25 * RUNS } else { RUNS };
        for _ in 0..runs {
            let paired = sample(setting, &mut random);
            covered += usize::from(paired.interval.low <= -setting.loss && -setting.loss <= paired.interval.high);
            if paired.is_within(MARGIN) {
                let grounds = VerdictInputs {
                    exercised: true,
                    has_changed_live_tasks: false,
                    all: Some(paired),
                    tested: Some(paired),
                    damage_control,
                    margin: MARGIN,
                };
                preserved += usize::from(grounds.finding().verdict() == Verdict::Preserved);
            }
        }
        let (coverage, preserved) = (covered as f64 / runs as f64, preserved as f64 / runs as f64);
        let (group, floor) = setting.coverage_floor();
        assert!(coverage >= floor, "{setting:?} covers {coverage}");
        let least = least_coverage.entry(group).or_insert(1.0_f64);
        *least = least.min(coverage);
        if setting.loss >= MARGIN {
            assert!(preserved <= 0.05, "{setting:?} is called preserved in {preserved}");
            most_false = most_false.max(preserved);
        }
    }
    println!(
        "{} settings: coverage at least {least_coverage:?}, false preserved at most {most_false}",
        settings().len()
    );
}

#[test]
fn the_full_run_is_large_enough_to_find_a_harmless_proxy_preserved() {
    let setting = Setting { clusters: 150, sizes: &[5], loss: 0.0, ruin: 0.0, noise: 0.1 };
    let mut random = Mt64::new(2);
    let preserved = (0..RUNS).filter(|_| sample(setting, &mut random).is_within(MARGIN)).count();
    assert!(preserved as f64 / RUNS as f64 > 0.95, "{preserved}");
}
