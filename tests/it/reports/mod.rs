//! Trust reports, by every way in.

mod check;
mod limits;
mod mcp;
mod routes;
mod verify;
