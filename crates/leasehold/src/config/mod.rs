//! Where the server is, and how to talk to it.

pub(crate) mod settings;

use settings::Settings;

/// Where the server is, and how to talk to it.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) settings: Settings,
}
