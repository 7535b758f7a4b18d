//! Carries batch files to the Wine on a Linux node.

use std::io;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use super::{Content, Transport, TransportError, Upload};
use crate::command::{Command, Output, Program};

/// Installed by `stand-ins/wine.sh`.
const WINE: &str = "in-wine";

pub(super) struct Wine {
    pub(super) node: String,
    pub(super) linux: Arc<dyn Transport>,
}

pub(crate) fn on_linux(path: &str) -> String {
    let (drive, rest) = path.split_once(':').unwrap_or(("c", path));
    format!("/wine/drive_{}{}", drive.to_lowercase(), rest.replace('\\', "/"))
}

#[async_trait]
impl Transport for Wine {
    async fn run(&self, command: &Command) -> Result<Output, TransportError> {
        let Program::Argv(words) = &command.program else { unreachable!("a carrier only starts cmd") };
        self.linux
            .run(&Command { program: Program::Argv([&[WINE.into()], &words[..]].concat()), ..command.clone() })
            .await
    }

    async fn put(&self, files: &[Upload]) -> Result<(), TransportError> {
        let is_garbled = |file: &Upload| {
            file.name().ends_with(".cmd") && matches!(&file.content, Content::Bytes(text) if !text.is_ascii())
        };
        if files.iter().any(is_garbled) {
            return Err(TransportError::new(&self.node, "run a command", "Wine's cmd reads only ASCII correctly"));
        }
        self.linux
            .put(
                &files
                    .iter()
                    .map(|file| Upload { path: on_linux(&file.name()).into(), ..file.clone() })
                    .collect::<Vec<_>>(),
            )
            .await
    }

    async fn get(&self, guest: &str, host: &Path) -> Result<(), TransportError> {
        self.linux.get(&on_linux(guest), host).await
    }

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command> {
        self.linux.attach(&[&[WINE.into()], argv].concat(), terminal)
    }

    async fn hang_up(&self) {
        self.linux.hang_up().await;
    }
}
