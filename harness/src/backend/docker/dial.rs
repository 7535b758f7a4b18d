//! Connections to the engine through `docker system dial-stdio`, which knows contexts, ssh and TLS.

use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bollard::errors::Error;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{HOST, HeaderValue};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::address;
use crate::host;

/// sshd turns logins away once ten are under way.
const NEW_AT_ONCE: usize = 6;

pub(super) fn client() -> Result<bollard::Docker, Error> {
    let pool = Arc::new(Pool { open: Mutex::default(), new: Semaphore::new(NEW_AT_ONCE) });
    let send = move |request: bollard::BollardRequest| pool.clone().send(request);
    bollard::Docker::connect_with_custom_transport(send, Some("http://docker"), 120, bollard::API_DEFAULT_VERSION)
}

/// A connection costs a login, so each is used again once it is idle.
struct Pool<B> {
    open: Mutex<Vec<SendRequest<B>>>,
    new: Semaphore,
}

impl<B: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static> Pool<B> {
    fn take_idle(&self) -> Option<SendRequest<B>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|connection| !connection.is_closed());
        open.iter().position(SendRequest::is_ready).map(|at| open.swap_remove(at))
    }

    async fn send(self: Arc<Self>, mut request: Request<B>) -> Result<Response<Incoming>, Error> {
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Into::into).unwrap_or_default();
        request.headers_mut().insert(HOST, HeaderValue::from_static("docker"));
        let mut connection = match self.take_idle() {
            Some(idle) => idle,
            None => {
                let _turn = self.new.acquire().await;
                match self.take_idle() {
                    Some(idle) => idle,
                    None => open().await?,
                }
            }
        };
        let response = connection.send_request(request).await.map_err(io::Error::other)?;
        self.open.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
        Ok(response)
    }
}

async fn open<B>() -> io::Result<SendRequest<B>>
where
    B: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    let (mut stream, last_words) = dial()?;
    if let Err(cause) = ping(&mut stream).await {
        let said = tokio::time::timeout(Duration::from_secs(2), last_words).await.ok().and_then(Result::ok);
        return Err(said.filter(|text| !text.is_empty()).map_or(cause, io::Error::other));
    }
    let (mut sender, connection) = handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    sender.ready().await.map_err(io::Error::other)?;
    Ok(sender)
}

/// Returns once the login is over. The answer to HEAD ends with its headers.
async fn ping(stream: &mut DuplexStream) -> io::Result<()> {
    stream.write_all(b"HEAD /_ping HTTP/1.1\r\nHost: docker\r\n\r\n").await?;
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\n") {
        answer.push(stream.read_u8().await?);
    }
    Ok(())
}

/// Also returns what the command says on standard error by its end.
fn dial() -> io::Result<(DuplexStream, JoinHandle<String>)> {
    let mut command = address::client();
    command.args(["system", "dial-stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let spawned = host::apart(&mut command).kill_on_drop(true).spawn();
    let mut child = spawned.map_err(|cause| io::Error::other(format!("cannot start the docker command: {cause}")))?;
    let (mut stdin, mut stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let (near, far) = tokio::io::duplex(1 << 18);
    let (mut requests, mut answers) = tokio::io::split(far);
    // Dropping its input is how the end of a command's input reaches the engine.
    tokio::spawn(async move { tokio::io::copy(&mut requests, &mut stdin).await });
    let relay = async move {
        if tokio::io::copy(&mut stdout, &mut answers).await.is_err() {
            child.start_kill().ok();
        }
        answers.shutdown().await.ok();
        drop(stdout);
        let output = child.wait_with_output().await;
        output.map(|output| String::from_utf8_lossy(&output.stderr).trim().into()).unwrap_or_default()
    };
    Ok((near, tokio::spawn(relay)))
}
