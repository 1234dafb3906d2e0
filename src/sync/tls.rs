//! Turning libpq's `ssl…` options, and the files that they name, into settings for rustls.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::{self, PemObject};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};

use super::SyncError;
use super::address::Server;
use super::certificate::{self, NameCheck, Trust, Verifier};
use super::options::Options;
use crate::sys::files;

/// libpq's `sslmode`, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    /// Unlike libpq, raw verifies a server on another machine unless it is told otherwise.
    pub(super) fn of(options: &Options, server: &Server) -> Result<Self, SyncError> {
        if server.is_socket() {
            return Ok(Self::Disable);
        }
        let trusts_system = options.get("sslrootcert") == Some("system");
        let mode = match options.get("sslmode") {
            Some("disable") => Self::Disable,
            Some("allow") => Self::Allow,
            Some("prefer") => Self::Prefer,
            Some("require") => Self::Require,
            Some("verify-ca") => Self::VerifyCa,
            None if server.is_loopback() && !trusts_system => Self::Prefer,
            _ => Self::VerifyFull,
        };
        if trusts_system && mode < Self::VerifyFull {
            return Err(options.refuse("sslmode", "is too weak for sslrootcert=system", "use verify-full"));
        }
        if options.get("sslnegotiation") == Some("direct") && mode < Self::Require {
            let remedy = "use require or verify-full";
            return Err(options.refuse("sslmode", "is too weak for sslnegotiation=direct", remedy));
        }
        Ok(mode)
    }
}

pub(super) fn client_config(options: &Options, mode: Mode) -> Result<ClientConfig, SyncError> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let mut versions = Vec::new();
    if options.get("ssl_max_protocol_version") != Some("TLSv1.2") {
        versions.push(&TLS13);
    }
    if options.get("ssl_min_protocol_version") != Some("TLSv1.3") {
        versions.push(&TLS12);
    }
    let no_version = |_| {
        options.refuse("ssl_min_protocol_version", "is above ssl_max_protocol_version", "remove one of them")
    };
    let verifier = Verifier::new(trust(options, mode, &provider)?, &provider);
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions)
        .map_err(no_version)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match client_certificate(options, &provider)? {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = options.get("sslsni") != Some("0");
    // A server insists on this with `sslnegotiation=direct`.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

/// What the server's certificate is checked against. As in libpq, a root file is used in every mode if there is one.
fn trust(options: &Options, mode: Mode, provider: &Arc<CryptoProvider>) -> Result<Option<Trust>, SyncError> {
    let file = options.file("sslrootcert", ".postgresql/root.crt").filter(|path| path != Path::new("system"));
    let (roots, name_check) = match (&file, mode) {
        (Some(path), Mode::VerifyFull) => (read_pem(options, "sslrootcert", path)?, NameCheck::OrCommonName),
        (Some(path), _) => (read_pem(options, "sslrootcert", path)?, NameCheck::Skip),
        (None, Mode::VerifyFull) => (rustls_native_certs::load_native_certs().certs, NameCheck::AltNames),
        // Anyone can get a certificate from a public authority, so without the name it would prove nothing.
        (None, Mode::VerifyCa) => {
            let remedy = "add sslrootcert=FILE, or use sslmode=verify-full for a public authority";
            return Err(options.refuse("sslmode", "is verify-ca, but no authority is named", remedy));
        }
        (None, _) => return Ok(None),
    };
    let revocations = match options.file("sslcrl", ".postgresql/root.crl") {
        Some(path) if file.is_some() || options.get("sslcrl").is_some() => {
            read_pem(options, "sslcrl", &path)?
        }
        _ => Vec::new(),
    };
    let trust = Trust::new(roots, revocations, name_check, provider).map_err(|error| match error {
        rustls::client::VerifierBuilderError::InvalidCrl(_) => options.refuse(
            "sslcrl",
            "holds a list that cannot be used",
            "issue it as version 2, with a CRL number",
        ),
        _ => options.refuse(
            "sslrootcert",
            if file.is_some() {
                "holds no usable certificate"
            } else {
                "is needed, as this system has no authorities"
            },
            "name a PEM file with the certificate of the server's authority",
        ),
    })?;
    Ok(Some(trust))
}

fn client_certificate(
    options: &Options,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>, SyncError> {
    if options.get("sslcertmode") == Some("disable") {
        return Ok(None);
    }
    let Some(path) = options.file("sslcert", ".postgresql/postgresql.crt") else { return Ok(None) };
    let chain = read_pem(options, "sslcert", &path)?;

    let refuse = |problem: &str, remedy: &str| {
        options.refuse(
            "sslkey",
            problem,
            format!("{remedy}; or send no certificate, with sslcertmode=disable"),
        )
    };
    let key_path = options.file("sslkey", ".postgresql/postgresql.key").ok_or_else(|| {
        refuse(&format!("is needed for the certificate {}", path.display()), "name the file with its key")
    })?;
    let unusable = |why: &str, remedy| refuse(&format!("names {}, which {why}", key_path.display()), remedy);
    let metadata = fs::metadata(&key_path)
        .map_err(|error| unusable(&format!("cannot be read: {error}"), "check the path"))?;
    // libpq lets a group read a key that root owns, so that a system can hand keys out.
    if files::is_open_to_others(&metadata) && !files::is_handed_out_by_root(&metadata) {
        return Err(unusable("other users have access to", "run chmod 600 on it"));
    }
    let key = PrivateKeyDer::from_pem_file(&key_path)
        .ok()
        .and_then(|key| provider.key_provider.load_private_key(key).ok())
        .ok_or_else(|| {
            unusable("holds no usable key", "convert it to unencrypted PEM with `openssl pkey`")
        })?;

    // rustls would make this check itself, but it then refuses a certificate of version 1, which servers accept.
    if let Some(certified) = certificate::public_key(&chain[0])
        && key.public_key().is_some_and(|own| own != certified)
    {
        return Err(unusable("is not the key of the client certificate", "name the matching key"));
    }
    Ok(Some(CertifiedKey::new(chain, key)))
}

/// All the certificates, or all the revocation lists, in the file of the option `name`. There is at least one.
fn read_pem<T: PemObject>(options: &Options, name: &str, path: &Path) -> Result<Vec<T>, SyncError> {
    let refuse =
        |why: String, remedy| options.refuse(name, format!("names {}, which {why}", path.display()), remedy);
    match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<T>, _>>) {
        Ok(objects) if !objects.is_empty() => Ok(objects),
        Err(pem::Error::Io(error)) => Err(refuse(format!("cannot be read: {error}"), "check the path")),
        _ => {
            Err(refuse("is not a PEM file of that kind".into(), "name the right file, or convert it to PEM"))
        }
    }
}
