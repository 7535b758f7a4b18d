//! What the harness writes on a borrowed machine is noted there first, so that it can be undone.

use indexmap::IndexSet;
use tokio::sync::Mutex;

use super::connection::Connection;
use crate::command::{Command, Os};
use crate::outcome::Abort;
use crate::platform::system;
use crate::shell::{self, cmd};
use crate::transport::Upload;

const SCRIPT: &str = include_str!("../../guest/borrowed.sh");

pub(crate) struct Loan {
    os: Os,
    /// On Windows, the paths that were written. Each one's earlier content is saved under its position.
    written: Mutex<IndexSet<String>>,
}

impl Loan {
    pub(crate) fn new(os: Os) -> Self {
        Self { os, written: Mutex::default() }
    }

    /// A script for the machine's shell that stops the agent and undoes all that was noted.
    pub(crate) fn undo_script(&self, service: &str) -> String {
        match self.os {
            Os::Windows => {
                let (undo, folder) = (system::path(self.os, "undo.cmd"), system::path(self.os, ""));
                format!(
                    "{}\nif exist {undo} call {undo}\nif exist {folder} rd /s /q {folder}\nexit /b 0",
                    cmd::join(["net", "stop", service])
                )
            }
            _ => shell::join(["bash", "-c", SCRIPT, "borrowed.sh", "restore", service]),
        }
    }

    /// Call before the files are written.
    pub(crate) async fn note(&self, connection: &Connection, files: &[Upload]) -> Result<(), Abort> {
        let own_folder = system::path(self.os, "");
        let files: Vec<_> = files.iter().filter(|file| !file.name().starts_with(&own_folder)).collect();
        if files.is_empty() {
            return Ok(());
        }
        let operation = "save the files that the harness replaces";
        if self.os != Os::Windows {
            let paths =
                files.iter().flat_map(|file| [file.path.as_encoded_bytes(), b"\0"]).collect::<Vec<_>>().concat();
            return connection
                .must(operation, &Command::argv(["bash", "-c", SCRIPT, "borrowed.sh", "save"]).stdin(paths))
                .await
                .map(drop);
        }
        let mut written = self.written.lock().await;
        let known = written.len();
        written.extend(files.iter().map(|file| file.name().replace('/', "\\")));
        let pairs =
            || written.iter().enumerate().map(|(at, path)| (cmd::join([path]), format!("{own_folder}saved-{at}")));
        let save = pairs().skip(known).map(|(path, saved)| {
            format!("if exist {path} copy /y {path} {saved}\nif exist {path} if not exist {saved} exit /b 1\n")
        });
        connection.must(operation, &Command::sh(&(save.collect::<String>() + "exit /b 0"))).await?;
        let undo = pairs().map(|(path, saved)| {
            format!("if exist {path} del /f {path}\r\nif exist {saved} copy /y {saved} {path}\r\n")
        });
        connection.put(&[Upload::bytes(system::path(self.os, "undo.cmd"), undo.collect::<String>())]).await
    }
}
