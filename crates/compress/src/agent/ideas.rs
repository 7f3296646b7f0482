//! The ideas that make up the level `agent`. Each can be switched off, to measure what it contributes.

/// One way in which the level `agent` saves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Idea {
    /// Colour codes and overwritten progress go.
    TerminalCodes,
    /// A reply in JSON loses its spacing, and its lists become tables.
    Json,
    /// A long reply in JSON loses the ends of its long texts, and a very long one its unremarkable records.
    LongReplies,
    /// The snapshot of a page says each text once.
    Snapshots,
    /// Search results are grouped by file and paths by folder, and the start that web addresses share is stated once.
    Listings,
    /// A long log keeps its failures and its ends.
    Logs,
    /// Line numbers lose their padding, and most go where the agent has no use for them.
    LineNumbers,
    /// Lines and fields that the prompt shows already are not sent again.
    Repeats,
    /// Old observations are masked, in batches that pay for the cache that they cost.
    Masking,
    /// The long arguments of old calls are masked with them.
    OldArguments,
    /// After a pause in which the cache has expired, all that is old is masked at once.
    FreeWhenExpired,
}

/// The ideas in use. The default has them all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Ideas {
    switched_off: u32,
}

impl Ideas {
    pub const ALL: Ideas = Ideas { switched_off: 0 };

    pub fn without(ideas: &[Idea]) -> Ideas {
        ideas.iter().copied().fold(Ideas::ALL, Ideas::and_without)
    }

    pub fn and_without(self, idea: Idea) -> Ideas {
        Ideas { switched_off: self.switched_off | 1 << idea as u32 }
    }

    pub fn has(self, idea: Idea) -> bool {
        self.switched_off & 1 << idea as u32 == 0
    }
}
