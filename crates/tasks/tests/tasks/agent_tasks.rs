//! The worlds of `agent-tasks`.

use pressgauge_protocol::{Dialect, Reply, Request, Tokenizer, ToolCall};
use pressgauge_record::Ending;
use pressgauge_tasks::tasks::tool_loop::ToolLoop;
use pressgauge_tasks::{EpisodeSoFar, LiveTask, NextStep, Task};
use serde_json::Value;

fn tasks(count: usize) -> impl Iterator<Item = ToolLoop> {
    crate::load("agent-tasks", count).cases.into_iter().map(|case| match case.live {
        Some(LiveTask::Simulated(task)) => task,
        other => panic!("{other:?}"),
    })
}

/// Gives the ending and the replies.
fn play(task: &ToolLoop, reply_to: impl Fn(&Request) -> Reply) -> (Ending, Vec<Reply>) {
    let mut so_far = EpisodeSoFar::default();
    while let Some(NextStep::Ask(body)) = task.next_step(&so_far) {
        so_far.replies.push(reply_to(&Dialect::Chat.read_request(body.as_bytes()).unwrap()));
    }
    (task.ending(&so_far).unwrap(), so_far.replies)
}

#[test]
fn every_task_is_solved_from_what_its_results_show_in_three_steps_or_more() {
    for task in tasks(100) {
        let (ending, replies) = play(&task, |request| task.scripted_reply(request));
        assert!(ending == Ending::Solved && (3..=6).contains(&replies.len()), "{task:?}: {replies:?}");
        assert!(replies.iter().all(|reply| reply.calls[0].name != "look_again"), "{task:?}: {replies:?}");
        let largest =
            task.conversation_of_solution().tool_results().map(|result| Tokenizer::default().count(&result.text)).max();
        assert!(largest > Some(200), "{task:?}: {largest:?}");
    }
}

#[test]
fn no_task_is_solved_blind_or_with_any_argument_of_its_last_call_wrong() {
    for task in tasks(40) {
        let blind = |request: &Request| {
            let mut request = request.clone();
            request
                .blocks
                .iter_mut()
                .filter(|block| block.part.role() == "tool result")
                .for_each(|block| block.text.clear());
            task.scripted_reply(&request)
        };
        assert_ne!(play(&task, blind).0, Ending::Solved);

        let (_, replies) = play(&task, |request| task.scripted_reply(request));
        let last = &replies[replies.len() - 1].calls[0];
        let arguments: Value = last.arguments.parse().unwrap();
        for (name, value) in arguments.as_object().unwrap() {
            let (mut wrong, mut replies) = (arguments.clone(), replies.clone());
            wrong[name] = format!("{}1", value.as_str().unwrap()).into();
            replies.last_mut().unwrap().calls[0].arguments = wrong.to_string();
            assert_ne!(
                task.ending(&EpisodeSoFar { replies, ..EpisodeSoFar::default() }),
                Some(Ending::Solved),
                "{wrong}"
            );
        }
    }
}

#[test]
fn a_model_that_talks_nonsense_ends_at_the_limit_of_steps() {
    for task in tasks(4) {
        for (name, arguments) in
            [("look_again", "[]"), ("look_again", "{\"text\": 1}"), ("rm", "{}"), ("read_file", "not JSON")]
        {
            let call = ToolCall { id: "1".into(), name: name.into(), arguments: arguments.into() };
            let (ending, replies) = play(&task, |_| Reply { calls: vec![call.clone()], ..Reply::default() });
            assert_eq!((ending, replies.len()), (Ending::StepLimit, task.max_steps()));
        }
    }
}
