//! What can be seen and done on each kind of system. Checks and steps read this, and never ask which system it is.

#[derive(Debug, Clone, Copy)]
pub(crate) struct Abilities {
    pub(crate) verifies: Verification,
    /// Why its processes cannot be listed, where they cannot.
    pub(crate) lists_no_processes: Option<&'static str>,
    /// Why its files, accounts, units and use of resources are not surveyed, where they are not.
    pub(crate) has_no_survey: Option<&'static str>,
    /// A job's success stands for the installer's exit code. On Linux a job can fail for many other reasons.
    pub(crate) job_reports_installer: bool,
    /// Its package manager can be told to remove an agent's configuration and data too.
    pub(crate) purges: bool,
    /// The harness writes its hosts file, so it finds its controller by name.
    pub(crate) has_managed_hosts: bool,
    /// How many times as long as usual an agent may take to answer.
    pub(crate) answer_slowdown: u32,
}

/// How far installed files can be compared with their package.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verification {
    Content,
    Presence,
    /// For this reason.
    None(&'static str),
}

impl Abilities {
    pub(crate) const LINUX: Self = Self {
        verifies: Verification::Content,
        lists_no_processes: None,
        has_no_survey: None,
        job_reports_installer: false,
        purges: false,
        has_managed_hosts: true,
        answer_slowdown: 1,
    };
    pub(crate) const MACOS: Self = Self {
        verifies: Verification::Presence,
        has_no_survey: Some("the whole machine is surveyed only on Linux"),
        job_reports_installer: true,
        has_managed_hosts: false,
        ..Self::LINUX
    };
    pub(crate) const WINDOWS: Self = Self {
        verifies: Verification::None("Windows Installer cannot verify files without repairing them"),
        ..Self::MACOS
    };
    /// An agent under Wine takes 10 s and more for an answer, and each repeated question slows it further.
    pub(crate) const WINE: Self = Self {
        lists_no_processes: Some("Wine has no PowerShell to list processes with"),
        answer_slowdown: 10,
        ..Self::WINDOWS
    };
}
