//! Find a setting among files, and edit it. As with real agents' tools, an edit must quote what it replaces.

use pressgauge_grade::Evidence;
use pressgauge_protocol::Block;
use pressgauge_support::Random;
use serde_json::json;

use super::different;
use crate::generated::kinds::{ROLES, TOPICS, VERBS};
use crate::live::world::{Call, Effect, PlannedCall, World, tool};

const FILES: usize = 16;
const SECTIONS: usize = 7;
const SETTINGS: [&str; 4] = ["timeout", "retries", "workers", "batch_size"];
/// A value in a file has two digits and a new one has three, since a small model confuses numbers that look alike.
const NEW_VALUES_FROM: usize = 100;

pub(super) struct Settings {
    files: Vec<File>,
    /// The place of the file that is to be edited.
    wanted: usize,
    setting: String,
    old_line: String,
    new_value: usize,
}

struct File {
    service: &'static str,
    name: String,
    text: String,
}

impl Settings {
    pub(super) fn new(random: &mut Random) -> Settings {
        let files =
            Vec::from_iter(different(FILES, &TOPICS, random).into_iter().map(|service| File::new(service, random)));
        let wanted = random.below(FILES);
        let lines = Vec::from_iter(files[wanted].text.lines().filter(|line| line.contains(" = ")));
        let old_line = random.pick(&lines).to_owned();
        let setting = old_line.split(' ').next().unwrap_or_default().to_owned();
        Settings { files, wanted, setting, old_line, new_value: NEW_VALUES_FROM + random.below(900) }
    }

    fn new_line(&self) -> String {
        format!("{} = {}", self.setting, self.new_value)
    }

    fn edit(&self, file: &File, call: &Call) -> Effect {
        let old_text = call.text("old_text").trim().to_owned();
        let is_whole_lines = format!("\n{}", file.text).contains(&format!("\n{old_text}\n"));
        if old_text.is_empty() || !is_whole_lines {
            return Effect::error(
                "old_text must be whole lines of the file. Copy the setting and its value, as read_file shows them.",
            );
        }
        let wanted = &self.files[self.wanted];
        let [edited, expected] = [
            file.text.replace(&old_text, call.text("new_text").trim()),
            wanted.text.replace(&self.old_line, &self.new_line()),
        ];
        Effect::Ends { is_solved: file.name == wanted.name && edited.replace(' ', "") == expected.replace(' ', "") }
    }
}

impl File {
    fn new(service: &'static str, random: &mut Random) -> File {
        let mut text = format!("# Settings of the {service} service\n");
        for verb in different(SECTIONS, &VERBS, random) {
            text += &format!("\n# The {verb} stage\n");
            SETTINGS.iter().for_each(|setting| {
                text += &format!("{verb}_{setting} = {}\n", 10 + random.below(NEW_VALUES_FROM - 10))
            });
        }
        File { service, name: format!("{service}-{}.conf", random.pick(&ROLES)), text }
    }
}

impl World for Settings {
    fn task(&self) -> String {
        format!(
            "Change a setting. First call list_files. Then call read_file for the file whose name starts with {}. Then call \
             edit_file to change the value of {} from what it is now to {}. Both old_text and new_text are whole lines.",
            self.files[self.wanted].service, self.setting, self.new_value
        )
    }

    fn tools(&self) -> Vec<Block> {
        vec![
            tool("list_files", "Lists the names of the files.", &[]),
            tool("read_file", "Returns the text of a file.", &["name"]),
            tool("edit_file", "Replaces a text in a file, and ends the task.", &["name", "old_text", "new_text"]),
        ]
    }

    fn call(&self, call: &Call, _: &[Call]) -> Option<Effect> {
        let line = |file: &File| format!("-rw-r--r-- 1 deploy deploy {} {}\n", file.text.len(), file.name);
        let written = call.text("name");
        Some(
            match (
                call.tool.as_str(),
                self.files.iter().find(|file| written.trim().rsplit('/').next() == Some(&file.name)),
            ) {
                ("list_files", _) => Effect::Shows(self.files.iter().map(line).collect()),
                ("read_file", Some(file)) => Effect::Shows(file.text.clone()),
                ("edit_file", Some(file)) => self.edit(file, call),
                ("read_file" | "edit_file", None) => Effect::error("there is no such file. list_files has the names."),
                _ => return None,
            },
        )
    }

    fn solution(&self) -> Vec<PlannedCall> {
        let File { service, name, .. } = &self.files[self.wanted];
        let listed = Evidence::Text { text: name.clone() };
        let line = Evidence::Facts { texts: vec![self.old_line.clone()], exact: true };
        let edit = json!({"name": name, "old_text": self.old_line, "new_text": self.new_line()});
        vec![
            Call::new("list_files", json!({})).needing([]),
            Call::new("read_file", json!({"name": name})).needing([(listed, format!("{service}-"))]),
            Call::new("edit_file", edit).needing([(line, self.setting.clone())]),
        ]
    }
}
