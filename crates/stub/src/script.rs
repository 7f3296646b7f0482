//! How the stub answers the requests to come.

use std::sync::Arc;

use pressgauge_backend::{Backend, Canned, Freshness, Scripted, Wanted};
use pressgauge_protocol::Reply;

use crate::Delivery;

/// The back end that answers, with the way in which it is asked and in which its replies are delivered.
#[derive(Clone)]
pub struct Script {
    pub backend: Arc<dyn Backend>,
    pub wanted: Wanted,
    pub freshness: Freshness,
    pub(crate) delivery: Option<Delivery>,
    pub(crate) counts_input: bool,
}

impl Script {
    pub fn new(backend: Arc<dyn Backend>) -> Script {
        Script {
            backend,
            wanted: Wanted::default(),
            freshness: Freshness::default(),
            delivery: None,
            counts_input: true,
        }
    }

    pub fn saying(reply: Reply) -> Script {
        Script::new(Arc::new(Canned(reply)))
    }

    /// Gives these replies, one to a request, before it turns to the back end.
    pub fn starting_with(self, replies: Vec<Reply>) -> Script {
        Script { backend: Arc::new(Scripted::new(replies, self.backend)), ..self }
    }

    /// Delivers every reply in this way.
    pub fn delivered(self, delivery: Delivery) -> Script {
        Script { delivery: Some(delivery), ..self }
    }

    /// Estimates the input tokens in `usage`, because counting them is most of the stub's work.
    pub fn estimating_usage(self) -> Script {
        Script { counts_input: false, ..self }
    }
}
