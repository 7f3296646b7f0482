//! Whole conversations at the level `agent`.

use pressgauge_compress::Level;
use pressgauge_protocol::{Block, CacheLifetime, Dialect, Part, Reply, Request, broken_rule};
use pressgauge_reference::store::Original;
use serde_json::json;

use crate::rig::{RequestTrace, Rig, call, calling, records};

const OLD_CLAUDE: &str = "claude-sonnet-4-5";
const MASK: &str = "[left out because it is old";

struct Conversation {
    dialect: Dialect,
    request: Request,
    /// The blocks that reached the provider on each turn.
    arrived: Vec<Vec<Block>>,
}

fn file(number: usize) -> String {
    (0..60).map(|line| format!("let sum = add(part {number}, row {line}) and some more of the words;\n")).collect()
}

impl Conversation {
    fn new(dialect: Dialect, model: &str) -> Conversation {
        let mut request = Request::default();
        let tools = ["read", "write"].map(|name| Block::definition(name, "Does that.", &json!({"type": "object"})));
        request.blocks = tools.into_iter().chain([Block::new(Part::User, "Mend the sums.")]).collect();
        request.settings.model = model.to_owned();
        Conversation { dialect, request, arrived: Vec::new() }
    }

    fn add(&mut self, tool: &str, arguments: serde_json::Value, result: &str) {
        let call = call(&format!("call_{}", self.request.blocks.len()), tool, arguments);
        self.request.blocks.extend([Block::call(&call), Block::result(&call, result)]);
    }

    fn add_read(&mut self, number: usize) {
        self.add("read", json!({"path": format!("part{number}.rs")}), &file(number));
    }

    /// Sends the conversation as it stands, and checks what every turn must hold to.
    async fn send(&mut self, rig: &Rig, replies: &[Reply], headers: &[(&str, String)]) -> RequestTrace {
        let mut request = self.request.clone();
        request.blocks.last_mut().unwrap().cache_mark =
            (self.dialect == Dialect::Anthropic).then_some(CacheLifetime::FiveMinutes);
        let body = self.dialect.write_request(&request).unwrap();
        rig.stub.follow(pressgauge_stub::Script::saying(Reply::text("Done.")).starting_with(replies.to_vec()));
        let with_headers = |request| {
            headers.iter().fold(request, |request: reqwest::RequestBuilder, (name, value)| request.header(*name, value))
        };
        let trace = rig.send_with(self.dialect, |request| with_headers(request).body(body.clone())).await;
        assert_eq!(broken_rule((self.dialect, body.as_bytes()), (self.dialect, &trace.exchanges[0].body)), None);
        let marks = |request: &Request| request.blocks.iter().rev().position(|block| block.cache_mark.is_some());
        assert_eq!(marks(&trace.arrived[0]), marks(&request));
        self.arrived.push(trace.arrived[0].blocks.clone());
        trace
    }

    async fn read_files(&mut self, rig: &Rig, numbers: std::ops::Range<usize>) {
        for number in numbers {
            self.add_read(number);
            self.send(rig, &[], &[]).await;
        }
    }

    /// The turns on which something changed that the provider had seen before.
    fn batches(&self) -> Vec<usize> {
        (1..self.arrived.len()).filter(|&turn| !self.arrived[turn].starts_with(&self.arrived[turn - 1])).collect()
    }

    fn newest(&self) -> &[Block] {
        self.arrived.last().unwrap()
    }

    fn results(&self) -> Vec<&str> {
        let results = self.newest().iter().filter(|block| matches!(block.part, Part::Result { .. }));
        results.map(|block| block.text.as_str()).collect()
    }

    fn has_tool(&self) -> bool {
        self.newest().iter().any(|block| block.part == Part::Definition { tool: "pressgauge_retrieve".to_owned() })
    }
}

fn fetching(text: &str) -> Reply {
    calling(&[call("fetch", "pressgauge_retrieve", json!({"ref": Original::new(text, "").reference()}))])
}

#[tokio::test]
async fn history_changes_only_in_rare_batches_and_a_restart_changes_nothing() {
    for &dialect in Dialect::ALL {
        let (steady, mut restarted) = (Rig::start(Level::Agent).await, Rig::start(Level::Agent).await);
        let [mut one, mut other] = [(); 2].map(|()| Conversation::new(dialect, OLD_CLAUDE));
        one.read_files(&steady, 0..45).await;
        for start in (0..45).step_by(5) {
            restarted.restart(Level::Agent).await;
            restarted.key = if start < 25 { "first" } else { "renewed" };
            other.read_files(&restarted, start..start + 5).await;
        }
        assert_eq!(one.arrived, other.arrived);
        assert!((1..=6).contains(&one.batches().len()) && one.batches()[0] > 10, "{:?}", one.batches());
        let results = one.results();
        assert!(results[0].contains(MASK) && (40..45).all(|number| results[number] == file(number)));

        restarted.restart(Level::Agent).await;
        assert_eq!(other.send(&restarted, &[fetching(&file(0))], &[]).await.result(1), file(0));
        let is_kept_by_provider = dialect == Dialect::Responses;
        assert_eq!(restarted.store().list().unwrap().is_empty(), !is_kept_by_provider);
    }
}

#[tokio::test]
async fn a_decision_for_one_result_does_not_hold_for_another_that_answers_the_same_call() {
    let rig = Rig::start(Level::Agent).await;
    for (result, gets_tool) in [
        (String::from_iter((0..3000).map(|job| format!("10:00:00 INFO job {job} has ended\n"))), true),
        (file(0), false),
    ] {
        let mut conversation = Conversation::new(Dialect::Chat, "gpt-5");
        conversation.add("write", json!({}), &result);
        conversation.send(&rig, &[], &[]).await;
        assert_eq!(conversation.has_tool(), gets_tool);
    }
}

#[tokio::test]
async fn history_is_never_changed_for_a_model_that_binds_its_thinking_to_it() {
    let (rig, mut conversation) =
        (Rig::start(Level::Agent).await, Conversation::new(Dialect::Anthropic, "claude-opus-5-5"));
    conversation.read_files(&rig, 0..35).await;
    conversation.read_files(&rig, 0..1).await;
    assert!(conversation.batches().is_empty() && conversation.results()[35].contains("as shown earlier"));
}

#[tokio::test]
async fn old_texts_are_masked_at_once_when_the_cache_has_expired() {
    for (minutes, is_masked) in [(4, false), (7, true)] {
        let (rig, mut conversation) =
            (Rig::start(Level::Agent).await, Conversation::new(Dialect::Anthropic, OLD_CLAUDE));
        for number in 0..9 {
            conversation.add_read(number);
            let date = format!("Tue, 04 Mar 2025 10:0{}:00 GMT", if number == 8 { minutes } else { 0 });
            conversation.send(&rig, &[], &[("date", date)]).await;
        }
        assert_eq!(conversation.results()[0].contains(MASK), is_masked);
    }
}

#[tokio::test]
async fn a_text_stays_while_the_agent_works_on_its_file_or_another_text_refers_to_it() {
    let (rig, mut conversation) = (Rig::start(Level::Agent).await, Conversation::new(Dialect::Anthropic, OLD_CLAUDE));
    conversation.read_files(&rig, 0..3).await;
    for number in 3..40 {
        conversation.add("write", json!({"path": "src/part0.rs", "text": "1"}), "Written.");
        if number % 2 == 0 {
            conversation.add("read", json!({"path": format!("copy{number}.rs")}), &format!("// {number}\n{}", file(1)));
        }
        conversation.read_files(&rig, number..number + 1).await;
    }
    let results = conversation.results();
    assert!(results[0] == file(0) && results[1] == file(1) && results[2].contains(MASK));
}

#[tokio::test]
async fn a_file_that_was_written_whole_is_masked_in_its_call_and_can_be_fetched() {
    for &dialect in Dialect::ALL {
        let (rig, mut conversation) = (Rig::start(Level::Agent).await, Conversation::new(dialect, OLD_CLAUDE));
        let arguments = json!({"path": "new.rs", "text": file(99)});
        conversation.add("write", arguments.clone(), "Written.");
        conversation.read_files(&rig, 0..35).await;
        let write = conversation.newest().iter().find(|block| matches!(block.part, Part::Call { .. })).unwrap();
        let masked: serde_json::Value = write.text.parse().unwrap();
        assert!(masked["path"] == "new.rs" && masked["text"].as_str().unwrap().contains(MASK), "{masked}");
        let arguments = arguments.to_string();
        assert_eq!(conversation.send(&rig, &[fetching(&arguments)], &[]).await.result(1), arguments);
    }
}

#[tokio::test]
async fn a_small_agent_gets_the_retrieval_tool_only_once_that_pays() {
    let (rig, mut conversation) = (Rig::start(Level::Agent).await, Conversation::new(Dialect::Chat, "gpt-5"));
    conversation.send(&rig, &[], &[]).await;
    assert_eq!(conversation.newest(), conversation.request.blocks);
    conversation.add("write", json!({}), &records());
    conversation.send(&rig, &[], &[]).await;
    assert!(!conversation.has_tool() && conversation.results()[0].starts_with("[200 rows: "));

    let log: String = (0..3000).map(|job| format!("10:00:00 INFO job {job} has ended\n")).collect();
    conversation.add("write", json!({"job": 2}), &log);
    assert_eq!(conversation.send(&rig, &[fetching(&log)], &[]).await.result(1), log);
    assert!(conversation.has_tool() && conversation.results()[1].len() < log.len() / 5);
}

#[tokio::test]
async fn an_agent_that_asks_again_at_once_gets_all_of_it() {
    let (rig, mut conversation) = (Rig::start(Level::Agent).await, Conversation::new(Dialect::Chat, "gpt-5"));
    for _ in 0..3 {
        conversation.read_files(&rig, 0..1).await;
    }
    assert_eq!(Vec::from_iter(conversation.results().iter().map(|result| *result == file(0))), [true, false, true]);
}

#[tokio::test]
async fn the_output_of_a_command_is_shrunk_in_a_users_message_and_what_a_person_typed_is_not() {
    let (rig, mut conversation) = (Rig::start(Level::Agent).await, Conversation::new(Dialect::Chat, "gpt-5"));
    let output = format!("<returncode>0</returncode>\n<output>\n{}</output>", file(0));
    let command = Block::new(Part::Assistant, "```bash\ncat part0.rs\n```");
    let [task, first, typed, second] = [&output, &output, &file(0), &output].map(|text| Block::new(Part::User, text));
    conversation.request.blocks = vec![task, command.clone(), first, command.clone(), typed, command, second];
    conversation.send(&rig, &[], &[]).await;
    let is_changed = |(arrived, sent): (&Block, &Block)| arrived != sent;
    let changed = Vec::from_iter(conversation.newest().iter().zip(&conversation.request.blocks).map(is_changed));
    assert_eq!(changed, [false, false, false, false, false, false, true]);
    assert!(!conversation.has_tool() && !conversation.newest()[6].text.contains("[ref "));
}

#[tokio::test]
async fn what_a_person_has_typed_into_a_result_is_never_masked() {
    let (rig, mut conversation) = (Rig::start(Level::Agent).await, Conversation::new(Dialect::Anthropic, OLD_CLAUDE));
    conversation.add(
        "write",
        json!({}),
        &format!("The user doesn't want to proceed. Instead the user said:\n{}", file(97)),
    );
    conversation.add("AskUserQuestion", json!({}), &file(98));
    conversation.request.blocks.extend([
        Block::new(Part::Assistant, "```\ndone\n```"),
        Block::new(Part::User, format!("Observation: {}", file(99))),
    ]);
    conversation.read_files(&rig, 0..40).await;
    assert_eq!(conversation.newest()[3..10], conversation.request.blocks[2..9]);
    assert!(conversation.results()[2].contains(MASK));
}

#[tokio::test]
async fn a_file_stays_as_it_is_by_whichever_command_it_is_read() {
    let rig = Rig::start(Level::Agent).await;
    let readers = [
        "jq . settings",
        "for name in a b; do cat $name; done",
        "ls | xargs cat",
        "test -d a || /bin/cat a",
        "git -C app --no-pager show HEAD:a",
        "cat build.log; cat a.conf",
        "python3 -m json.tool package.json",
        "view",
    ];
    let others = ["curl -s localhost/items | head -n 900", "gh pr view 7 --jq .", "tail build.log"];
    for command in readers.iter().chain(&others) {
        let mut conversation = Conversation::new(Dialect::Chat, "gpt-5");
        conversation.add("shell", json!({"command": command}), &records());
        conversation.send(&rig, &[], &[]).await;
        assert_eq!(conversation.results() == [records()], readers.contains(command), "{command}");
    }
}

#[tokio::test]
async fn words_that_join_a_turn_later_do_not_change_its_results() {
    let (mut rig, mut conversation) =
        (Rig::start(Level::Agent).await, Conversation::new(Dialect::Anthropic, "claude-opus-5"));
    conversation.add(
        "shell",
        json!({}),
        &String::from_iter((0..3000).map(|job| format!("10:00:00 INFO job j{job} has ended\n"))),
    );
    conversation.send(&rig, &[], &[]).await;
    conversation.request.blocks.push(Block::new(Part::User, "Stop. What about j1500?"));
    rig.restart(Level::Agent).await;
    conversation.send(&rig, &[], &[]).await;
    assert!(conversation.batches().is_empty() && conversation.results()[0].starts_with("[ref "));
}

#[tokio::test]
async fn nothing_refers_to_what_the_provider_may_clear_and_its_own_tools_results_stay() {
    let (rig, mut conversation) = (Rig::start(Level::Agent).await, Conversation::new(Dialect::Anthropic, OLD_CLAUDE));
    (0..2).for_each(|_| conversation.add_read(0));
    let mut body: serde_json::Value = Dialect::Anthropic.write_request(&conversation.request).unwrap().parse().unwrap();
    body["context_management"] = json!({"edits": [{"type": "clear_tool_uses_20250919"}]});
    let served = [
        json!({"type": "mcp_tool_use", "id": "own", "name": "list", "input": {}}),
        json!({"type": "mcp_tool_result", "tool_use_id": "own", "content": records()}),
    ];
    body["messages"][1]["content"].as_array_mut().unwrap().splice(..0, served);
    assert_eq!(rig.send(Dialect::Anthropic, &body.to_string(), &[]).await.exchanges[0].body, body.to_string());
}
