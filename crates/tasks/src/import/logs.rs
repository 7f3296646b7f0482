//! An agent's log, with a case for each call that it made.

use anyhow::Result;
use pressgauge_logs::{Conversation, Detail, FileStart, LogFile, LogFormat, Notes};
use pressgauge_support::TextFile;

use crate::Case;
use crate::collector::Collector;

pub(super) fn read(file: &TextFile, format: &dyn LogFormat, collector: &mut Collector) -> Result<()> {
    let (start, scratch_folder, mut notes) =
        (&FileStart::of(file)?, &collector.scratch_folder.clone(), Notes::default());
    let take = &mut |conversation: Conversation| add_calls(&conversation, collector);
    let read = format.read(&mut LogFile { file, start, detail: Detail::Full, notes: &mut notes, scratch_folder, take });
    collector.notes.extend(notes);
    read
}

fn add_calls(conversation: &Conversation, collector: &mut Collector) -> Result<()> {
    for (number, call) in (1..).zip(&conversation.calls) {
        if call.id.as_ref().is_some_and(|id| !collector.call_ids.insert(id.as_str().into())) {
            collector.notes.leave_out("calls that another log repeats", 1);
            continue;
        }
        let Some((dialect, body)) = conversation.request(call)? else {
            collector.notes.leave_out("calls whose prompt is not in the log", 1);
            continue;
        };
        let request = dialect.read_request(body.as_bytes())?;
        let (id, cluster) =
            conversation.name.as_ref().map(|name| (format!("{name}-{number}"), name.clone())).unwrap_or_default();
        let (reply, recorded) = (call.reply.clone(), Some(call.recorded.clone()));
        collector.add_traffic(Case { id, cluster, reply, recorded, ..Case::of(dialect, body) }, &request)?;
    }
    Ok(())
}
