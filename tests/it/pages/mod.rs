//! Pages and exports.
