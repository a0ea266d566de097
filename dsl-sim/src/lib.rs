//! A PTX interpreter.
