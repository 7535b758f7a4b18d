//! Servers on loopback that live as long as a test.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use crate::project::wait_until;

pub struct Server {
    child: Child,
    /// `127.0.0.1:PORT`
    pub address: String,
}

impl Server {
    /// `command` is given a free port, and must listen on it.
    pub fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = command(port);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let child =
            child.unwrap_or_else(|cause| panic!("{command:?}: {cause}; scripts/test installs what the tests need"));
        let mut server = Self { child, address: format!("127.0.0.1:{port}") };
        wait_until("the server listens", || {
            assert!(server.child.try_wait().unwrap().is_none(), "{command:?} ended");
            TcpStream::connect(&server.address).is_ok()
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
