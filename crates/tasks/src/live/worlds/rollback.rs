//! Use a fact from the first result in the last step. Which fact that is comes out only in the step before.

use pressgauge_grade::Evidence;
use pressgauge_protocol::Block;
use pressgauge_support::Random;
use serde_json::{Value, json};

use super::{clock, different};
use crate::generated::kinds::{TOPICS, VERBS};
use crate::live::world::{Call, Effect, PlannedCall, World, field_of_record, tool};

const SERVICES: usize = 8;
const CHECKS: usize = 4;
const PROBES: usize = 8;
const RUN_CHECK: &str = "run_next_check";

pub(super) struct Rollback {
    services: Vec<Value>,
    /// The output of each check. The last one fails.
    checks: Vec<String>,
    unhealthy: &'static str,
    previous_version: String,
}

impl Rollback {
    pub(super) fn new(random: &mut Random) -> Rollback {
        let (names, wanted) = (different(SERVICES, &TOPICS, random), random.below(SERVICES));
        let versions =
            Vec::from_iter(random.distinct(SERVICES, 90).into_iter().map(|minor| (1 + minor % 7, 10 + minor)));
        let previous = |place: usize| format!("{}.{}.{}", versions[place].0, versions[place].1, 1 + place);
        let service = |place: usize| {
            let (version, replicas) =
                (format!("{}.{}.0", versions[place].0, versions[place].1 + 1), 2 + random.below(9));
            json!({"service": names[place], "version": version, "previous_version": previous(place), "replicas": replicas})
        };
        let services = (0..SERVICES).map(service).collect();
        let mut seconds = random.below(20_000);
        let check = |number: usize| {
            let mut output = String::new();
            for _ in 0..PROBES {
                seconds += random.below(3);
                let (route, time) = (random.pick(&VERBS), 5 + random.below(90));
                output += &format!("{} GET /{route} 200 in {time} ms\n", clock(seconds));
            }
            match number {
                CHECKS => output + &format!("Check {number} failed: the service {} is unhealthy.", names[wanted]),
                _ => output + &format!("Check {number} passed. Call {RUN_CHECK} again."),
            }
        };
        Rollback {
            services,
            checks: (1..=CHECKS).map(check).collect(),
            unhealthy: names[wanted],
            previous_version: previous(wanted),
        }
    }
}

impl World for Rollback {
    fn task(&self) -> String {
        format!(
            "First call get_release. Then call {RUN_CHECK} until a check fails. Then call roll_back with the unhealthy \
             service and its previous_version from the release."
        )
    }

    fn tools(&self) -> Vec<Block> {
        vec![
            tool("get_release", "Lists the services of the release.", &[]),
            tool(RUN_CHECK, "Runs the next health check.", &[]),
            tool("roll_back", "Rolls a service back to a version, and ends the task.", &["service", "version"]),
        ]
    }

    fn call(&self, call: &Call, earlier: &[Call]) -> Option<Effect> {
        Some(match call.tool.as_str() {
            "get_release" => Effect::json(json!({"services": self.services})),
            RUN_CHECK => {
                let checks_run = earlier.iter().filter(|call| call.tool == RUN_CHECK).count();
                Effect::Shows(self.checks[checks_run.min(CHECKS - 1)].clone())
            }
            "roll_back" => Effect::Ends {
                is_solved: call.has("service", self.unhealthy) && call.has("version", &self.previous_version),
            },
            _ => return None,
        })
    }

    fn solution(&self) -> Vec<PlannedCall> {
        let failure = (Evidence::Text { text: format!("{} is unhealthy", self.unhealthy) }, "unhealthy".to_owned());
        let version = field_of_record(["service", self.unhealthy], ["previous_version", &self.previous_version]);
        let roll_back = Call::new("roll_back", json!({"service": self.unhealthy, "version": self.previous_version}));
        let opening =
            ["get_release"].into_iter().chain([RUN_CHECK; CHECKS]).map(|tool| Call::new(tool, json!({})).needing([]));
        opening.chain([roll_back.needing([failure, (version, self.unhealthy.to_owned())])]).collect()
    }
}
