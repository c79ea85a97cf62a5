//! General helpers that do not depend on the rest of coldread.

pub mod backoff;
pub mod environment;
pub mod input;
pub mod json;
pub mod limits;
pub mod shares;
pub mod sync;
pub mod text;
pub mod time;
pub mod words;
