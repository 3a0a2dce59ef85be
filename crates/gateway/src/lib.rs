//! The pipeline that every call passes.
