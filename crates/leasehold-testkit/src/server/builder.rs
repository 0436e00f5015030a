use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::Server;
use crate::process::Scratch;
use crate::{Certificates, Port};

/// The program that test servers run.
pub fn server_program() -> PathBuf {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/bin/redis-server");
    match std::env::var_os("LEASEHOLD_TEST_SERVER") {
        Some(program) => program.into(),
        None if installed.exists() => installed,
        None => "redis-server".into(),
    }
}

/// The settings of a [`Server`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ServerBuilder {
    lines: Vec<String>,
    pub(crate) password: Option<String>,
    pub(crate) tls: Option<Arc<Certificates>>,
    client_certs: bool,
    pub(crate) sentinel: bool,
}

impl ServerBuilder {
    /// Adds a line to `redis.conf`, such as `maxmemory 2mb` or `rename-command WAIT ""`.
    pub fn config(mut self, line: impl Into<String>) -> Self {
        self.lines.push(line.into());
        self
    }

    /// Sets the default user's password. The kit's URLs and commands use it.
    pub fn password(mut self, password: impl Into<String>) -> Self {
        self.password = Some(password.into());
        self
    }

    /// Also listens for TLS, on a second port, with new certificates.
    pub fn tls(self) -> Self {
        self.tls_with(Arc::new(Certificates::generate()))
    }

    /// Also listens for TLS, on a second port, with these certificates.
    pub fn tls_with(mut self, certificates: Arc<Certificates>) -> Self {
        self.tls = Some(certificates);
        self
    }

    /// Makes the TLS port demand a client certificate.
    pub fn require_client_cert(mut self) -> Self {
        self.client_certs = true;
        self
    }

    /// Starts the server, and waits until it answers.
    pub fn start(self) -> Server {
        self.start_on(Port::reserve())
    }

    pub(crate) fn start_on(self, port: Port) -> Server {
        let dir = Scratch::new();
        let mut lines = vec![
            "bind 127.0.0.1".to_owned(),
            format!("port {}", port.number()),
            format!("dir {}", quoted(dir.path().display())),
            format!("unixsocket {}", quoted(dir.path().join("sock").display())),
        ];
        if !self.sentinel {
            lines.extend(["save \"\"", "repl-diskless-sync-delay 0"].map(String::from));
        }
        if let Some(password) = &self.password {
            lines.push(format!("requirepass {}", quoted(password)));
            if !self.sentinel {
                lines.push(format!("masterauth {}", quoted(password)));
            }
        }
        let tls = self.tls.map(|files| (Port::reserve(), files));
        if let Some((port, files)) = &tls {
            let demand = if self.client_certs { "yes" } else { "no" };
            lines.extend([
                format!("tls-port {}", port.number()),
                format!("tls-ca-cert-file {}", quoted(files.ca.display())),
                format!("tls-cert-file {}", quoted(files.server_cert.display())),
                format!("tls-key-file {}", quoted(files.server_key.display())),
                format!("tls-auth-clients {demand}"),
            ]);
        }
        lines.extend(self.lines);
        std::fs::write(dir.path().join("redis.conf"), lines.join("\n") + "\n").unwrap();
        let server = Server {
            process: Mutex::new(None),
            up: false.into(),
            connection: Mutex::new(None),
            password: self.password,
            sentinel: self.sentinel,
            port,
            tls,
            dir,
        };
        server.restart();
        server
    }
}

/// Text as one argument of a configuration line.
pub(crate) fn quoted(text: impl ToString) -> String {
    format!("\"{}\"", text.to_string().as_bytes().escape_ascii())
}
