//! Joins the calls that stand alone in a log, such as those of a recording, into their conversations.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use pressgauge_record::BodyStore;

use crate::{Conversation, ConversationLinker, Detail, Link, LogFile, LogFormat, Prompt};

/// Reads a log so that every conversation is whole and has a name. The bodies of lone calls wait on the disk meanwhile.
pub fn read_whole_conversations(format: &dyn LogFormat, log: LogFile<'_>) -> Result<()> {
    let LogFile { file, start, detail, notes, scratch_folder, take } = log;
    let (mut linker, mut store) = (ConversationLinker::default(), None::<Arc<Mutex<BodyStore>>>);
    let (mut joined, mut place_of_call) = (Vec::<Conversation>::new(), Vec::<usize>::new());
    let mut join = |found: Conversation| {
        if found.name.is_some() {
            return take(found);
        }
        for mut call in found.calls {
            let mut earlier = None;
            if let Prompt::Whole(dialect, body) = std::mem::take(&mut call.prompt) {
                let link = linker.add(
                    place_of_call.len(),
                    dialect,
                    &dialect.read_request(body.as_bytes())?,
                    call.reply.as_ref(),
                );
                earlier = link.map(|(Link::Follows(earlier, _) | Link::Continues(earlier))| place_of_call[earlier]);
                if detail == Detail::Full {
                    let store = match &mut store {
                        Some(store) => store,
                        None => store.insert(Arc::new(Mutex::new(BodyStore::temporary(scratch_folder)?))),
                    };
                    let digest = store.lock().unwrap_or_else(PoisonError::into_inner).store(body.as_bytes())?;
                    call.prompt = Prompt::Stored(dialect, digest, store.clone());
                }
            }
            let place = earlier.unwrap_or(joined.len());
            if earlier.is_none() {
                let (name, project) = (Some(format!("conversation-{}", place + 1)), found.project.clone());
                joined.push(Conversation { name, project, ..Conversation::default() });
            }
            call.reply = call.reply.filter(|_| detail == Detail::Full);
            joined[place].lacks_opening |= found.lacks_opening;
            joined[place].calls.push(call);
            place_of_call.push(place);
        }
        Ok(())
    };
    format.read(&mut LogFile { file, start, detail, notes, scratch_folder, take: &mut join })?;
    joined.into_iter().try_for_each(take)
}
