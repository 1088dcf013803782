//! A server's life: it binds, serves, tidies up now and then, and stops at a signal.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use askgate_common::address::Address;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::http::{self, App};
use crate::{Oidc, PublicKey, Settings, Store};

/// How long the replies under way get when the server stops.
const GRACE: Duration = Duration::from_secs(5);
/// Each waiting agent has a connection, and the usual limit is 1,024. macOS allows no more than this.
const OPEN_FILES: u64 = 10_240;

pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    metrics: Option<TcpListener>,
    local_url: Address,
    tls: Option<RustlsConfig>,
    settings: Settings,
}

impl Server {
    pub async fn bind(settings: Settings, store: Store) -> Result<Self> {
        let listen = settings.listen;
        let is_https = settings.public_url.as_ref().is_some_and(|url| url.url().scheme() == "https");
        ensure!(
            is_https || listen.ip().is_loopback() && settings.tls.is_none(),
            "beyond loopback the server needs TLS; give its https address in --public-url, and either --tls-cert and --tls-key or a proxy in front"
        );
        settings.oidc.as_ref().map(Oidc::check).transpose()?;
        let tls = match &settings.tls {
            Some(files) => Some(read_certificate(files).await?),
            None => None,
        };
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, OPEN_FILES.clamp(soft, hard), hard)?;
        let listener = listen_on(listen, "--listen")?;
        let metrics = settings.metrics.map(|address| listen_on(address, "--metrics")).transpose()?;

        // Not `localhost`, for which another program could answer on the other IP version.
        let plain = format!("http://{}", listener.local_addr()?).parse::<Address>();
        let public_url =
            settings.public_url.clone().map_or_else(|| plain.clone(), Ok).map_err(|why| anyhow!(why))?;
        let local_url = plain.ok().filter(|_| tls.is_none()).unwrap_or_else(|| public_url.clone());
        store.expire().await?;
        store.set_public_url(&public_url).await?;
        let app = Arc::new(App::new(store, public_url, &settings).await?);
        Ok(Self { app, listener, metrics, local_url, tls, settings })
    }

    pub fn public_url(&self) -> &Address {
        &self.app.public_url
    }

    /// The shortest way to it from this machine.
    pub fn local_url(&self) -> &Address {
        &self.local_url
    }

    pub fn key(&self) -> PublicKey {
        self.app.key.public()
    }

    /// Serves until SIGTERM or SIGINT.
    pub async fn run(self) -> Result<()> {
        let Self { app, listener, metrics, tls, settings, .. } = self;
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (store, at_end) = (app.store.clone(), app.store.clone());
        store.listen();
        repeat(Duration::from_secs(1), store.clone(), async |store| Ok(store.expire().await?));
        let age = settings.keep_inputs;
        repeat(Duration::from_secs(60), store, move |store| async move { Ok(store.forget(age).await?) });
        if let Some(state) = tls.clone().zip(settings.tls) {
            // A renewed certificate needs no restart.
            repeat(Duration::from_secs(3600), state, async |(tls, files)| {
                tls.reload_from_config(read_certificate(&files).await?.get_inner());
                Ok(())
            });
        }

        if let Some(metrics) = metrics {
            tracing::info!(listen = %metrics.local_addr()?, "serving metrics");
            tokio::spawn(
                axum_server::from_tcp(metrics)?.serve(http::metrics_router(&app).into_make_service()),
            );
        }

        let handle = axum_server::Handle::new();
        let service = http::router(&app)?.into_make_service_with_connect_info::<SocketAddr>();
        tracing::info!(listen = %listener.local_addr()?, url = %app.public_url, "serving");
        let server = axum_server::from_tcp(listener)?.handle(handle.clone());
        tokio::spawn(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            app.stopping.send_replace(true);
            handle.graceful_shutdown(Some(GRACE));
        });
        match tls {
            Some(tls) => {
                server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(service).await?
            }
            None => server.acceptor(NoDelayAcceptor).serve(service).await?,
        }
        at_end.flush().await?;
        tracing::info!("stopped");
        Ok(())
    }
}

fn listen_on(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).with_context(|| {
        format!("cannot listen on {address}; stop what does, or choose another with {flag}")
    })?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

async fn read_certificate((certificate, key): &(PathBuf, PathBuf)) -> Result<RustlsConfig> {
    RustlsConfig::from_pem_file(certificate, key).await.map_err(|why| {
        anyhow!(
            "cannot use {} with the key {}: {why}; both must be PEM files",
            certificate.display(),
            key.display()
        )
    })
}

/// Does a chore now and after each pause, for as long as the server runs.
fn repeat<S: Clone + Send + 'static, F: Future<Output = Result<()>> + Send>(
    pause: Duration,
    state: S,
    chore: impl Fn(S) -> F + Send + 'static,
) {
    tokio::spawn(async move {
        loop {
            if let Err(why) = chore(state.clone()).await {
                tracing::warn!(error = %why, "a chore failed");
            }
            tokio::time::sleep(pause).await;
        }
    });
}
