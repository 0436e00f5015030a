use std::net::{Ipv4Addr, TcpListener};
use std::thread::JoinHandle;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::eventually_blocking;

/// A runtime on a thread of its own, so that traffic flows while a test blocks its runtime.
#[derive(Debug)]
pub(crate) struct Background {
    pub(crate) handle: Handle,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Background {
    pub(crate) fn start() -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(move || drop(runtime.block_on(stopped)));
        let running = Some((stop, thread));
        Self { handle, running }
    }

    /// Listens on `port` from now until the returned task is aborted, and gives each connection a
    /// task.
    pub(crate) fn serve<F: Future<Output = ()> + Send + 'static>(
        &self,
        port: u16,
        mut session: impl FnMut(tokio::net::TcpStream) -> F + Send + 'static,
    ) -> tokio::task::JoinHandle<()> {
        // A child that another thread is starting holds a copy of an earlier listener for a moment.
        let mut bound = None;
        eventually_blocking("the proxy can listen on its port", || {
            bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
            bound.is_some()
        });
        let listener = bound.unwrap();
        listener.set_nonblocking(true).unwrap();
        self.handle.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        let _ = stream.set_nodelay(true);
                        tokio::spawn(session(stream));
                    }
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(10)).await,
                }
            }
        })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

pub(crate) async fn dial(port: u16) -> std::io::Result<tokio::net::TcpStream> {
    let stream = tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
