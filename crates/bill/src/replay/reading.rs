//! Reads chosen conversations on a thread of their own, each only when it is asked for.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use anyhow::{Context, Result, ensure};
use pressgauge_logs::{Conversation, Detail, FileStart};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::files::Log;

/// Dropping it ends the thread.
pub(super) struct ConversationReader {
    wishes: Sender<()>,
    conversations: UnboundedReceiver<Result<Conversation>>,
}

/// Each of the sorted `places` is that of a log, with that of a conversation in it.
pub(super) fn start(logs: Arc<[Log]>, places: Vec<(usize, usize)>, model: Option<String>) -> ConversationReader {
    let ((wishes, wished), (found, conversations)) = (channel(), unbounded_channel());
    let read_log = move |places: &[(usize, usize)], hand_over: &dyn Fn(Conversation) -> Result<()>| {
        let (log, mut wanted, mut place) = (&logs[places[0].0], places.iter().map(|(_, place)| *place).peekable(), 0);
        log.read(&FileStart::of(&log.file)?, Detail::Full, model.as_deref(), |conversation| {
            place += 1;
            if wanted.next_if_eq(&(place - 1)).is_some() { hand_over(conversation) } else { Ok(()) }
        })?;
        ensure!(
            wanted.peek().is_none(),
            "{} was changed while it was read; run the command again",
            log.file.path().display()
        );
        Ok(())
    };
    std::thread::spawn(move || {
        let hand_over = |conversation: Conversation| {
            // Once this is sent, the reading waits for the next wish, and so holds no second conversation in memory.
            let _ = found.send(Ok(conversation));
            Ok(wished.recv()?)
        };
        let _ = wished.recv();
        if let Err(error) =
            places.chunk_by(|one, other| one.0 == other.0).try_for_each(|places| read_log(places, &hand_over))
        {
            let _ = found.send(Err(error));
        }
    });
    ConversationReader { wishes, conversations }
}

impl ConversationReader {
    pub(super) async fn next(&mut self) -> Result<Conversation> {
        // If the thread has ended, it has left the reason among the conversations.
        let _ = self.wishes.send(());
        self.conversations.recv().await.context("the reading of the logs ended early")?
    }
}
