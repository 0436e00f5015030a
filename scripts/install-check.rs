//! What `install-check` builds against the library. It runs under the command's lock, and takes
//! the server's URL and the command's path.

use std::process::Command;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, url, command] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: install-check URL COMMAND".into());
    };
    let client = leasehold::Client::connect(url).await?;
    assert!(client.lock("by-command").try_acquire().await?.is_none());

    let guard = client.lock("by-library").acquire().await?;
    let args = ["--url", url, "run", "-nE9", "by-library", "--", "true"];
    let try_it = || Command::new(command).args(args).status();
    assert_eq!(try_it()?.code(), Some(9));
    guard.release().await?;
    assert_eq!(try_it()?.code(), Some(0));
    Ok(())
}
