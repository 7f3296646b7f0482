/// Where long work says what it is doing.
pub trait Progress: Send + Sync {
    /// One line that the user should see.
    fn note(&self, message: &str);
    /// Starts a task of `steps` equal steps, ending the one before.
    fn begin(&self, task: &str, steps: u64);
    /// Names the part of the task that is under way.
    fn detail(&self, detail: &str);
    fn advance(&self, steps: u64);
    fn end(&self);
}

/// Progress that nobody watches.
pub struct Silent;

impl Progress for Silent {
    fn note(&self, _: &str) {}
    fn begin(&self, _: &str, _: u64) {}
    fn detail(&self, _: &str) {}
    fn advance(&self, _: u64) {}
    fn end(&self) {}
}

/// A number of bytes as people say it.
pub fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes if bytes >= 1e9 => format!("{:.1} GB", bytes / 1e9),
        bytes if bytes >= 1e6 => format!("{:.0} MB", bytes / 1e6),
        bytes => format!("{:.0} kB", (bytes / 1e3).ceil()),
    }
}
