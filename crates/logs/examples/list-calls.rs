//! Prints the calls that a reader finds in some logs, for trying a reader on real files.

#[allow(dead_code)]
#[path = "../tests/logs/reading.rs"]
mod reading;

use pressgauge_logs::Detail;
use pressgauge_protocol::Tokenizer;

fn main() -> anyhow::Result<()> {
    for path in std::env::args_os().skip(1) {
        let log = reading::read_file(path.as_ref(), Detail::Full)?;
        println!("{}: {}, with {} calls. {}", path.display(), log.format, log.calls.len(), log.notes);
        for call in log.calls {
            let tokens = call.request.as_ref().map(|request| Tokenizer::default().count_request(request));
            println!("  {} has {tokens:?} tokens: {}", call.conversation, serde_json::to_string(&call.recorded)?);
        }
    }
    Ok(())
}
