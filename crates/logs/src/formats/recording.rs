//! What `pressgauge record` and `pressgauge stub` write.

use anyhow::Result;
use pressgauge_protocol::RecordedExchange;
use pressgauge_record::RecordingReader;

use super::exchanges::{ExchangeReader, SeenExchange};
use crate::{FileStart, LogFile, LogFormat};

pub(super) struct Recording;

impl LogFormat for Recording {
    fn name(&self) -> &'static str {
        "a recording"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        start.has(&["format target dialect"])
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let (mut lines, mut exchanges) = (RecordingReader::new(log.scratch_folder)?, ExchangeReader::default());
        log.for_each_record(log.start.layout, |line, log| {
            let RecordedExchange { dialect, body, status, reply, time, .. } = lines.read(line)?;
            exchanges.add(SeenExchange { dialect, body: &body, status, reply: &reply, time }, log)
        })?;
        exchanges.finish(log)
    }
}
