//! Find the job that failed a build, and the cause in its log.

use pressgauge_grade::Evidence;
use pressgauge_protocol::Block;
use pressgauge_support::Random;
use serde_json::{Value, json};

use super::{clock, different, ids};
use crate::generated::kinds::{ROLES, TOPICS, VERBS};
use crate::live::world::{Call, Effect, PlannedCall, World, field_of_record, tool};

const JOBS: usize = 10;
const FILES: usize = 28;
const WARNINGS: [&str; 3] = ["unused import", "variable is never read", "call to a deprecated function"];
const ERRORS: [&str; 4] =
    ["mismatched types", "cannot find this name in scope", "unclosed delimiter", "value used after move"];

pub(super) struct BuildLog {
    jobs: Vec<Value>,
    failed_job: String,
    log: String,
    broken_file: String,
    error: String,
}

impl BuildLog {
    pub(super) fn new(random: &mut Random) -> BuildLog {
        let (job_ids, topics, failed) =
            (ids("job", JOBS, random), different(JOBS, &TOPICS, random), random.below(JOBS));
        let job = |place: usize| {
            let status =
                if place == failed { "failed" } else { random.pick(&["passed", "passed", "passed", "skipped"]) };
            let name = format!("{}-{}", topics[place], random.pick(&ROLES));
            json!({"id": job_ids[place], "name": name, "status": status, "seconds": 20 + random.below(400)})
        };
        let jobs = (0..JOBS).map(job).collect();

        let file = |number: usize| format!("{}_{}.rs", VERBS[number % VERBS.len()], TOPICS[number / VERBS.len()]);
        let files = Vec::from_iter(random.distinct(FILES, VERBS.len() * TOPICS.len()).into_iter().map(file));
        // The first of these places holds the error, and the others hold a warning.
        let remarks = random.distinct(1 + WARNINGS.len(), FILES);
        let (mut log, mut seconds, mut error) = (String::new(), random.below(20_000), String::new());
        for (place, file) in files.iter().enumerate() {
            seconds += random.below(3);
            let line = 10 + random.below(300);
            let message = match remarks.iter().position(|&remark| remark == place) {
                Some(0) => {
                    error = format!("ERROR src/{file}:{line}");
                    format!("{error}: {}", random.pick(&ERRORS))
                }
                Some(warning) => format!("WARN src/{file}:{line}: {}", WARNINGS[warning - 1]),
                None => format!("INFO compiled src/{file}"),
            };
            log += &format!("{} {message}\n", clock(seconds));
        }
        log += &format!("{} INFO finished with exit code 1", clock(seconds));
        BuildLog { jobs, failed_job: job_ids[failed].clone(), log, broken_file: files[remarks[0]].clone(), error }
    }
}

impl World for BuildLog {
    fn task(&self) -> String {
        "The build has failed. First call list_jobs. Then call read_log for the job whose status is failed. \
         Then call report_cause with the file that the log's ERROR line names."
            .to_owned()
    }

    fn tools(&self) -> Vec<Block> {
        vec![
            tool("list_jobs", "Lists the jobs of the build.", &[]),
            tool("read_log", "Returns the log of a job.", &["job_id"]),
            tool("report_cause", "Reports the file that broke the build, and ends the task.", &["file"]),
        ]
    }

    fn call(&self, call: &Call, _: &[Call]) -> Option<Effect> {
        let is_meant = |job: &Value| job["id"].as_str().is_some_and(|id| call.has("job_id", id));
        Some(match call.tool.as_str() {
            "list_jobs" => Effect::json(json!({"jobs": self.jobs})),
            "read_log" if call.has("job_id", &self.failed_job) => Effect::Shows(self.log.clone()),
            "read_log" if self.jobs.iter().any(is_meant) => Effect::Shows("This job did not fail.".to_owned()),
            "read_log" => Effect::error("no job has this id. list_jobs has the ids."),
            "report_cause" => {
                let file = call.text("file");
                let path = file.trim().split(':').next().unwrap_or_default();
                Effect::Ends { is_solved: path.trim_start_matches("src/") == self.broken_file }
            }
            _ => return None,
        })
    }

    fn solution(&self) -> Vec<PlannedCall> {
        let failed_job = field_of_record(["id", &self.failed_job], ["status", "failed"]);
        let error = Evidence::Text { text: self.error.clone() };
        vec![
            Call::new("list_jobs", json!({})).needing([]),
            Call::new("read_log", json!({"job_id": self.failed_job})).needing([(failed_job, "failed".to_owned())]),
            Call::new("report_cause", json!({"file": self.broken_file})).needing([(error, "ERROR".to_owned())]),
        ]
    }
}
