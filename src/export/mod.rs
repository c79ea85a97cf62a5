//! The index as files, for researchers.
