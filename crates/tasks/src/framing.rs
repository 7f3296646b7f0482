//! Puts questions, and the tool results that they are about, into requests.

use anyhow::Result;
use pressgauge_grade::{AnswerKey, Evidence};
use pressgauge_protocol::{Block, Dialect, Part, Request, Settings, ToolCall};
use pressgauge_record::Order;
use serde_json::json;

use crate::Case;

pub(crate) const ACKNOWLEDGEMENT: &str = "The list is here. Ask me about it.";
pub(crate) const MODEL: &str = "gpt-4o-mini";

pub(crate) struct Tool {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    /// What the user asked for, to make the agent call the tool.
    pub(crate) request: &'static str,
}

/// One tool result, and the questions on it.
pub(crate) struct Payload {
    pub(crate) text: String,
    pub(crate) questions: Vec<Question>,
}

pub(crate) struct Question {
    pub(crate) text: String,
    pub(crate) key: AnswerKey,
    pub(crate) evidence: Option<Evidence>,
}

/// How the model is told to answer.
#[derive(Clone, Copy)]
pub(crate) struct Framing<'a> {
    pub(crate) instruction: &'a str,
    /// Questions with their answers, shown first.
    pub(crate) examples: &'a [[&'a str; 2]],
    /// What the agent says on getting a result, where the question comes last.
    pub(crate) acknowledgement: &'a str,
    pub(crate) max_tokens: u64,
    pub(crate) is_one_line: bool,
}

impl Framing<'_> {
    pub(crate) const LOOKUP: Framing<'static> = Framing {
        instruction: "Answer each question from the tool result, in one short sentence.",
        examples: &[],
        acknowledgement: ACKNOWLEDGEMENT,
        max_tokens: 28,
        is_one_line: true,
    };
    pub(crate) const READING: Framing<'static> =
        Framing { acknowledgement: "I have read it. Ask me about it.", max_tokens: 64, ..Framing::LOOKUP };
    pub(crate) const FREE: Framing<'static> =
        Framing { instruction: "Answer briefly.", max_tokens: 256, is_one_line: false, ..Framing::READING };

    /// Makes a case for each question on the results of tools that were called together for `task`.
    pub(crate) fn ask(
        &self,
        cluster: &str,
        task: &str,
        results: &[(&Tool, Payload)],
        order: Order,
    ) -> Result<Vec<Case>> {
        let tools: Vec<&Tool> = results.iter().map(|(tool, _)| *tool).collect();
        let calls: Vec<ToolCall> = tools.iter().enumerate().map(|(number, tool)| tool.call(number)).collect();
        let answered = calls.iter().zip(results).map(|(call, (_, payload))| Block::result(call, &payload.text));
        let turn: Vec<Block> = calls.iter().map(Block::call).chain(answered).collect();
        let case = |(number, question): (usize, &Question)| {
            let asked = Block::new(Part::User, &question.text);
            let blocks = match order {
                Order::QuestionFirst => [self.opening(&tools, asked), turn.clone()].concat(),
                Order::QuestionLast => {
                    let closing = vec![Block::new(Part::Assistant, self.acknowledgement), asked];
                    [self.opening(&tools, Block::new(Part::User, task)), turn.clone(), closing].concat()
                }
            };
            let case = Case::new(
                format!("{cluster}-{number}"),
                self.write(blocks, Dialect::Chat, false)?,
                question.key.clone(),
            );
            Ok(Case { cluster: cluster.to_owned(), evidence: question.evidence.clone(), ..case })
        };
        results.iter().flat_map(|(_, payload)| &payload.questions).enumerate().map(case).collect()
    }

    /// Makes a case of one question, on a tool's result if there is one. The case has no id and no cluster.
    pub(crate) fn ask_one(&self, question: Question, context: Option<(&Tool, String)>, order: Order) -> Result<Case> {
        let case = match context {
            Some((tool, text)) => self
                .ask("", tool.request, &[(tool, Payload { text, questions: vec![question] })], order)?
                .swap_remove(0),
            None => {
                let request =
                    self.write(self.opening(&[], Block::new(Part::User, question.text)), Dialect::Chat, false)?;
                Case::new(String::new(), request, question.key)
            }
        };
        Ok(Case { id: String::new(), ..case })
    }

    pub(crate) fn opening(&self, tools: &[&Tool], first_message: Block) -> Vec<Block> {
        let definition =
            |tool: &&Tool| Block::definition(tool.name, tool.description, &json!({"type": "object", "properties": {}}));
        let examples = self
            .examples
            .iter()
            .flat_map(|[question, answer]| [Block::new(Part::User, *question), Block::new(Part::Assistant, *answer)]);
        tools
            .iter()
            .map(definition)
            .chain([Block::new(Part::System, self.instruction)])
            .chain(examples)
            .chain([first_message])
            .collect()
    }

    pub(crate) fn write(&self, blocks: Vec<Block>, dialect: Dialect, stream: bool) -> Result<String> {
        let settings = Settings {
            model: MODEL.to_owned(),
            max_tokens: Some(self.max_tokens),
            temperature: Some(0.0),
            stop: self.is_one_line.then(|| "\n".to_owned()).into_iter().collect(),
            stream,
            ..Settings::default()
        };
        Ok(dialect.write_request(&Request { blocks, settings })?)
    }
}

impl Tool {
    pub(crate) fn call(&self, turn: usize) -> ToolCall {
        ToolCall { id: format!("call_{turn}"), name: self.name.to_owned(), arguments: "{}".to_owned() }
    }

    pub(crate) fn turn(&self, turn: usize, result: &str) -> Vec<Block> {
        vec![Block::call(&self.call(turn)), Block::result(&self.call(turn), result)]
    }
}
