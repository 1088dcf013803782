//! HTTP as the relay uses it, with nothing taken from the environment.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use askgate_common::address::Address;
use askgate_gate::Route;
use reqwest::{Certificate, Client, Proxy, RequestBuilder, Response, redirect};

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);

/// Must come before any use of TLS.
pub(crate) fn use_ring() {
    // It fails only if a provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the alternative is far larger")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}

pub(super) fn client(route: &Route) -> Result<Client> {
    use_ring();
    let mut http = Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(TIMEOUT);
    if let Some(proxy) = &route.proxy {
        http = http.proxy(Proxy::https(proxy).context("the proxy is no URL")?);
    }
    if let Some(pem) = &route.ca {
        let certificates =
            Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
        http = http.tls_certs_only(certificates.context("--ca holds no certificate; give a PEM file")?);
    } else if route.url.url().scheme() == "http" {
        // The machine may have no certificates, and needs none.
        http = http.tls_certs_only([]);
    }
    Ok(http.build()?)
}

/// Its error names only the server, since the rest of an address can be a secret.
pub(super) async fn send(request: RequestBuilder, server: &Address) -> Result<Response> {
    let unreachable = |why: reqwest::Error| {
        anyhow!("cannot reach {server}: {}", anyhow::Error::new(why.without_url()).root_cause())
    };
    request.send().await.map_err(unreachable)
}
