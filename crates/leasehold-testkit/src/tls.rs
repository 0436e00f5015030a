use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

use crate::process::Scratch;

/// PEM files of a new certificate authority, and of a server and a client that it signed.
///
/// The server's certificate is for `localhost` and `127.0.0.1`, unless made by
/// [`for_hosts`](Self::for_hosts).
#[derive(Debug)]
#[non_exhaustive]
pub struct Certificates {
    /// The authority's certificate.
    pub ca: PathBuf,
    /// The server's certificate.
    pub server_cert: PathBuf,
    /// The server's private key.
    pub server_key: PathBuf,
    /// The client's certificate.
    pub client_cert: PathBuf,
    /// The client's private key.
    pub client_key: PathBuf,
    _dir: Scratch,
}

impl Certificates {
    /// Makes a new authority and its certificates.
    pub fn generate() -> Self {
        Self::for_hosts(&["localhost", "127.0.0.1"])
    }

    /// The same, with a server certificate for these names only.
    pub fn for_hosts(hosts: &[&str]) -> Self {
        let dir = Scratch::new();
        let save = |file: &str, pem: String| {
            let path = dir.path().join(file);
            std::fs::write(&path, pem).unwrap();
            path
        };
        let mut authority = subject("leasehold test authority", &[]);
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate().unwrap();
        let ca = save("ca.pem", authority.self_signed(&key).unwrap().pem());
        let issuer = Issuer::new(authority, key);
        let issue = |role: &str, hosts: &[&str]| {
            let key = KeyPair::generate().unwrap();
            let cert = subject(role, hosts).signed_by(&key, &issuer).unwrap();
            (
                save(&format!("{role}.pem"), cert.pem()),
                save(&format!("{role}.key"), key.serialize_pem()),
            )
        };
        let (server_cert, server_key) = issue("server", hosts);
        let (client_cert, client_key) = issue("client", &["client"]);
        Self {
            ca,
            server_cert,
            server_key,
            client_cert,
            client_key,
            _dir: dir,
        }
    }
}

fn subject(name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<String> = hosts.iter().map(|host| host.to_string()).collect();
    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}
