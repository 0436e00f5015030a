//! A server on a free loopback port, and requests to it.

use anyhow::Result;
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use leasehold_testkit::PATIENCE;
use tokio::net::TcpListener;

/// Serves in the background, and gives the base URL.
pub async fn serve(routes: Router) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

/// One request, on a connection of its own.
pub async fn request(method: &str, url: String) -> Result<(StatusCode, String)> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let request = Request::builder()
        .method(method)
        .uri(url)
        .body(Body::empty())?;
    let response = tokio::time::timeout(PATIENCE, client.request(request)).await??;
    let status = response.status();
    let text = to_bytes(Body::new(response.into_body()), usize::MAX).await?;
    Ok((status, String::from_utf8(text.into())?))
}
