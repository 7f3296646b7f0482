//! The worlds of `agent-tasks`.

use pressgauge_protocol::{Dialect, Reply, Request, Tokenizer, ToolCall};
use pressgauge_record::Ending;
use pressgauge_tasks::tasks::tool_loop::ToolLoop;
use pressgauge_tasks::{EpisodeSoFar, LiveTask, NextStep, Task};
use serde_json::{Value, json};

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
fn an_edit_may_quote_several_lines_and_is_turned_back_if_it_quotes_part_of_one() {
    let task = tasks(3).last().unwrap();
    let (_, replies) = play(&task, |request| task.scripted_reply(request));
    let edit: Value = replies[2].calls[0].arguments.parse().unwrap();
    let [old_line, new_line] = ["old_text", "new_text"].map(|name| edit[name].as_str().unwrap());
    let file = task.conversation_of_solution().tool_results().nth(1).unwrap().text.clone();
    let after_edit = |old_text: &str, new_text: &str| {
        let mut replies = replies.clone();
        replies[2].calls[0].arguments =
            json!({"name": edit["name"], "old_text": old_text, "new_text": new_text}).to_string();
        let so_far = EpisodeSoFar { replies, ..EpisodeSoFar::default() };
        match task.next_step(&so_far) {
            Some(NextStep::Ask(body)) => Err(body.contains("must be whole lines")),
            _ => Ok(task.ending(&so_far).unwrap()),
        }
    };
    assert_eq!(after_edit(&file, &file.replace(old_line, new_line)), Ok(Ending::Solved));
    assert_eq!(after_edit(&file, new_line), Ok(Ending::Unsolved));
    assert_eq!(after_edit(old_line.split(' ').next().unwrap(), new_line), Err(true));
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
