//! Each way to take a lock, inside an axum handler, where futures must be `Send`.

use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use leasehold::patterns::{Cache, Election, run_once};
use leasehold::{Client, Error, Lock, locked};
use leasehold_examples::http;
use leasehold_testkit::Server;

const WAIT: Duration = Duration::from_millis(100);

struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0 {
            Error::Busy { .. } => StatusCode::CONFLICT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, self.0.to_string()).into_response()
    }
}

async fn work(item: &str) -> String {
    tokio::task::yield_now().await;
    format!("did {item}")
}

async fn by_hand(
    State(client): State<Client>,
    Path(form): Path<String>,
) -> Result<String, Failure> {
    let name = format!("form:{form}");
    let (lock, busy) = (client.lock(&name), || Error::busy(&name));
    let guard = match form.as_str() {
        "run" => return Ok(lock.run(async |_| work(&form).await).await?),
        "try_run" => return Ok(lock.try_run(|_| work(&form)).await?.ok_or_else(busy)?),
        "try_run_for" => {
            let body = lock.try_run_for(WAIT, async |guard| {
                guard.extend(WAIT).await?;
                lock.run(async |_| work(&form).await).await
            });
            return Ok(body.await?.ok_or_else(busy)??);
        }
        "run_once" => {
            let ran = run_once(&client, &name, WAIT, async |_| work(&form).await);
            return Ok(ran.await?.ok_or_else(busy)?);
        }
        "cache" => {
            let cache = Cache::new(&client, "form", WAIT).wait_limit(WAIT);
            let load = async || Ok::<_, Error>(work(&form).await);
            let value = cache.get_or_load(&form, load).await?;
            cache.invalidate(&form).await?;
            return Ok(String::from_utf8_lossy(&value).into());
        }
        "election" => {
            let _term = Election::new(&client, &name).campaign().await?;
            return Ok(work(&form).await);
        }
        "try_acquire" => lock.try_acquire().await?.ok_or_else(busy)?,
        "try_acquire_for" => lock.try_acquire_for(WAIT).await?.ok_or_else(busy)?,
        "all" => {
            Lock::all([lock, client.lock("form:second")])
                .acquire()
                .await?
        }
        _ => lock.acquire().await?,
    };
    let done = work(&form).await;
    guard.release().await?;
    Ok(done)
}

#[locked("form:{form}", client = client, wait = WAIT)]
async fn by_attribute(
    State(client): State<Client>,
    Path(form): Path<String>,
) -> Result<String, Failure> {
    Ok(work(&form).await)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let redis = Server::start();
    let routes = Router::new()
        .route("/hand/{form}", post(by_hand))
        .route("/attribute/{form}", post(by_attribute));
    let url = http::serve(routes.with_state(Client::connect(redis.url()).await?)).await?;
    let rival = Client::connect(redis.url()).await?;

    let patient = ["acquire", "run", "all", "election"];
    let impatient = [
        "try_acquire",
        "try_acquire_for",
        "try_run",
        "try_run_for",
        "run_once",
        "cache",
        "locked",
    ];
    for form in patient.into_iter().chain(impatient) {
        let route = if form == "locked" {
            "attribute"
        } else {
            "hand"
        };
        let call = || http::request("POST", format!("{url}/{route}/{form}"));
        if impatient.contains(&form) {
            let while_held = rival.lock(format!("form:{form}")).run(|_| call()).await??;
            assert_eq!(while_held.0, StatusCode::CONFLICT, "{form}");
        }
        let answer = call().await?;
        assert_eq!(answer, (StatusCode::OK, format!("did {form}")));
        println!("{}", answer.1);
    }
    Ok(())
}
