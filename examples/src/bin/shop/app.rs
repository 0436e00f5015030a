//! One instance of the shop.
//!
//! Its SQL reads, decides and writes with no constraint to fall back on, so that only the locks keep
//! it right. A real shop would have a unique index and a conditional update as well.

use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use deadpool_postgres::Pool;
use leasehold::{Client, Config, Rate, locked};
use leasehold_examples::postgres;
use metrics_exporter_prometheus::PrometheusBuilder;

/// How many buyers a minute the whole fleet lets into the flash sale.
pub const FLASH_RATE: u32 = 20;

#[derive(Clone)]
struct Shop {
    locks: Client,
    database: Pool,
}

pub fn routes(redis: &str, database: &str) -> anyhow::Result<Router> {
    let recorder = PrometheusBuilder::new().set_buckets(&[0.001, 0.01, 0.1, 1.0, 10.0])?;
    let metrics = recorder.install_recorder()?;
    leasehold::metrics::describe();
    let upkeep = metrics.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });

    // A buyer is better served by a quick 503 than by a long try.
    let second = Duration::from_secs(1);
    let config = Config::from_url(redis)?
        .connect_timeout(second)
        .command_timeout(second);
    let shop = Shop {
        locks: Client::connect_lazy(config.retries(1))?,
        database: postgres::pool(database)?,
    };
    Ok(Router::new()
        .route("/orders/{sku}/{buyer}", post(order))
        .route("/flash/{sku}/{buyer}", post(flash_order))
        .route("/metrics", get(async move || metrics.render()))
        .with_state(shop))
}

async fn order(
    State(shop): State<Shop>,
    Path((sku, buyer)): Path<(i32, i32)>,
) -> Result<StatusCode, Refusal> {
    // In a task of its own: a buyer who hangs up must not release the lock during the commit.
    tokio::spawn(async move { shop.order_once(sku, buyer).await }).await?
}

async fn flash_order(shop: State<Shop>, path: Path<(i32, i32)>) -> Result<StatusCode, Refusal> {
    let rate = Rate::new(FLASH_RATE, Duration::from_secs(60));
    let door = shop
        .locks
        .rate_limiter("sale:enter:flash")
        .default_rate(rate);
    if !door.try_acquire(1).await?.is_granted() {
        return Ok(StatusCode::TOO_MANY_REQUESTS);
    }
    order(shop, path).await
}

impl Shop {
    #[locked("order:create:{buyer}", client = self.locks, wait = "10s")]
    async fn order_once(&self, sku: i32, buyer: i32) -> Result<StatusCode, Refusal> {
        let earlier = "SELECT FROM orders WHERE sku = $1 AND buyer = $2";
        let earlier = self
            .database
            .get()
            .await?
            .query(earlier, &[&sku, &buyer])
            .await?;
        if !earlier.is_empty() {
            return Ok(StatusCode::OK);
        }
        self.sell(sku, buyer).await
    }

    /// The lock is taken before the transaction begins, and released after it has committed.
    #[locked("stock:deduct:{sku}", client = self.locks, wait = "10s")]
    async fn sell(&self, sku: i32, buyer: i32) -> Result<StatusCode, Refusal> {
        let mut connection = self.database.get().await?;
        let sale = connection.transaction().await?;
        let Some(stock) = sale
            .query_opt("SELECT units FROM stock WHERE sku = $1", &[&sku])
            .await?
        else {
            return Ok(StatusCode::NOT_FOUND);
        };
        let left = stock.get::<_, i32>("units") - 1;
        if left < 0 {
            return Ok(StatusCode::GONE);
        }
        sale.execute("UPDATE stock SET units = $2 WHERE sku = $1", &[&sku, &left])
            .await?;
        sale.execute("INSERT INTO orders VALUES ($1, $2)", &[&sku, &buyer])
            .await?;
        sale.commit().await?;
        Ok(StatusCode::CREATED)
    }
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Lock(#[from] leasehold::Error),
    #[error(transparent)]
    Pool(#[from] deadpool_postgres::PoolError),
    #[error(transparent)]
    Query(#[from] tokio_postgres::Error),
    #[error(transparent)]
    Panic(#[from] tokio::task::JoinError),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        use leasehold::Error::{Busy, Unreachable};
        match self {
            Self::Lock(Busy { .. }) => StatusCode::CONFLICT.into_response(),
            Self::Lock(Unreachable { .. }) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
            other => {
                eprintln!("{other}");
                StatusCode::INTERNAL_SERVER_ERROR.into_response()
            }
        }
    }
}
