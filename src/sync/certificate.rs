//! Checking a server's certificate as libpq does.
//!
//! rustls follows the rules of the public web. PostgreSQL's manual makes certificates that break them: a
//! self-signed one is marked as an authority, has its name only in the subject, and may be of X.509 version 1.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{VerifierBuilderError, WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate, Version};

#[derive(Debug)]
pub(super) struct Verifier {
    /// If this is `None`, any certificate passes, but the server must still hold that certificate's key.
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// What a certificate is checked against.
#[derive(Debug)]
pub(super) struct Trust {
    roots: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
    name_check: NameCheck,
}

/// Where a certificate must have the host's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NameCheck {
    Skip,
    /// Among its subject alternative names, where every public authority puts it.
    AltNames,
    /// Among its subject alternative names or, if it has none, as its common name.
    OrCommonName,
}

impl Trust {
    pub(super) fn new(
        roots: Vec<CertificateDer<'static>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        name_check: NameCheck,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, VerifierBuilderError> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider.clone())
            .with_crls(revocations)
            .enforce_revocation_expiration()
            .build()?;
        Ok(Self { roots, chains, name_check })
    }

    fn check_issuer(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        now: UnixTime,
    ) -> Result<(), Error> {
        let self_issued = fields_of(certificate).filter(|fields| fields.issuer == fields.subject);
        if let Some(fields) = &self_issued
            && self.roots.iter().any(|root| root == certificate)
        {
            return check_dates(fields, now);
        }
        match self.chains.verify_server_cert(certificate, intermediates, host, &[], now) {
            Ok(_) => Ok(()),
            // rustls comes to the name only once the chain has passed, and `check_name` decides on that.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(()),
            // rustls objects to the form of a self-signed certificate first. The real fault is that it is not
            // among the roots.
            Err(error) if self_issued.is_some() && flaw(&error).is_some() => {
                Err(CertificateError::UnknownIssuer.into())
            }
            Err(error) => Err(error),
        }
    }

    fn check_name(&self, certificate: &CertificateDer, host: &ServerName) -> Result<(), Error> {
        if self.name_check == NameCheck::Skip {
            return Ok(());
        }
        if self.name_check == NameCheck::OrCommonName
            && let Some(name) = sole_name(certificate)
        {
            if covers(&name, &host.to_str()) {
                return Ok(());
            }
            let mismatch =
                CertificateError::NotValidForNameContext { expected: host.to_owned(), presented: vec![name] };
            return Err(mismatch.into());
        }
        verify_server_name(&ParsedCertificate::try_from(certificate)?, host)
    }
}

impl Verifier {
    pub(super) fn new(trust: Option<Trust>, provider: &CryptoProvider) -> Self {
        Self { trust, algorithms: provider.signature_verification_algorithms }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trust) = &self.trust {
            trust.check_issuer(certificate, intermediates, host, now)?;
            trust.check_name(certificate, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(key) = version_1_key(certificate) else {
            return crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms);
        };
        // rustls has a function for a bare key only in TLS 1.3. In 1.2, one scheme can stand for several algorithms.
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let is_valid = (self.algorithms.mapping.iter())
            .filter(|(scheme, _)| *scheme == signed.scheme)
            .flat_map(|(_, algorithms)| algorithms.iter())
            .any(|&algorithm| key.verify_signature(algorithm, message, signed.signature()).is_ok());
        if is_valid {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match version_1_key(certificate) {
            Some(key) => crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms),
            None => crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Says what is wrong, if `error` means that a certificate must be issued again before its chain can be checked.
pub(super) fn flaw(error: &Error) -> Option<&'static str> {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else { return None };
    match cause.0.downcast_ref()? {
        webpki::Error::UnsupportedCertVersion => Some("is of X.509 version 1"),
        webpki::Error::CaUsedAsEndEntity => Some("is marked as an authority"),
        _ => None,
    }
}

fn fields_of(certificate: &CertificateDer) -> Option<TbsCertificate> {
    Some(Certificate::from_der(certificate).ok()?.tbs_certificate)
}

fn check_dates(fields: &TbsCertificate, now: UnixTime) -> Result<(), Error> {
    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

pub(super) fn public_key(certificate: &CertificateDer) -> Option<SubjectPublicKeyInfoDer<'static>> {
    Some(fields_of(certificate)?.subject_public_key_info.to_der().ok()?.into())
}

/// The public key of a version 1 certificate, which rustls cannot take out for itself.
fn version_1_key(certificate: &CertificateDer) -> Option<SubjectPublicKeyInfoDer<'static>> {
    if fields_of(certificate)?.version == Version::V1 { public_key(certificate) } else { None }
}

/// The common name of a certificate that has no alternative names.
fn sole_name(certificate: &CertificateDer) -> Option<String> {
    let fields = fields_of(certificate)?;
    if fields.extensions.iter().flatten().any(|extension| extension.extn_id == ID_CE_SUBJECT_ALT_NAME) {
        return None;
    }
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let name = attributes.find(|attribute| attribute.oid == COMMON_NAME)?;
    String::from_utf8(name.value.value().to_vec()).ok()
}

/// A leading `*.` in `name` stands for exactly one label.
fn covers(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, hosts_domain))) => domain.eq_ignore_ascii_case(hosts_domain),
        _ => name.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_wildcard_covers_one_label() {
        assert!(covers("DB.example.com", "db.example.com"));
        assert!(covers("*.example.com", "db.example.com"));
        assert!(!covers("*.example.com", "example.com"));
        assert!(!covers("*.example.com", "a.db.example.com"));
    }
}
