//! What an installer's exit code means.

use super::Manager;
use crate::yaml::decode_from_str;

/// Another install is under way.
const BUSY: u32 = 1618;
const NAMES: [(u32, &str); 21] = [
    (5, "ERROR_ACCESS_DENIED"),
    (13, "ERROR_INVALID_DATA"),
    (87, "ERROR_INVALID_PARAMETER"),
    (112, "ERROR_DISK_FULL"),
    (1601, "ERROR_INSTALL_SERVICE_FAILURE"),
    (1602, "ERROR_INSTALL_USEREXIT"),
    (1603, "ERROR_INSTALL_FAILURE"),
    (1604, "ERROR_INSTALL_SUSPEND"),
    (1605, "ERROR_UNKNOWN_PRODUCT"),
    (1612, "ERROR_INSTALL_SOURCE_ABSENT"),
    (BUSY, "ERROR_INSTALL_ALREADY_RUNNING"),
    (1619, "ERROR_INSTALL_PACKAGE_OPEN_FAILED"),
    (1620, "ERROR_INSTALL_PACKAGE_INVALID"),
    (1622, "ERROR_INSTALL_LOG_FAILURE"),
    (1625, "ERROR_INSTALL_PACKAGE_REJECTED"),
    (1627, "ERROR_FUNCTION_FAILED"),
    (1633, "ERROR_INSTALL_PLATFORM_UNSUPPORTED"),
    (1638, "ERROR_PRODUCT_VERSION"),
    (1639, "ERROR_INVALID_COMMAND_LINE"),
    (1641, "ERROR_SUCCESS_REBOOT_INITIATED"),
    (3010, "ERROR_SUCCESS_REBOOT_REQUIRED"),
];

/// As people find it written: in decimal, with a sign or without, or in hexadecimal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Code(pub(crate) u32);

impl std::str::FromStr for Code {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let code = match text.to_lowercase().strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16),
            None => text.parse().or_else(|_| text.parse().map(i32::cast_unsigned)),
        };
        code.map(Self).map_err(|_| format!("`{text}` is not an exit code, such as 3010 or 0x80070643"))
    }
}

decode_from_str!(Code);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    Success,
    /// Success too.
    RebootDue,
    /// A failure that may not happen again.
    Busy,
    Failure,
}

#[derive(Debug, Clone)]
pub(crate) struct Codes {
    success: Vec<Code>,
    reboot: Vec<Code>,
    is_windows: bool,
}

impl Codes {
    /// Each list that is given replaces the system's own.
    pub(crate) fn new(manager: Manager, success: Option<&[Code]>, reboot: Option<&[Code]>) -> Self {
        let is_windows = manager == Manager::Msi;
        let usual: &[Code] = if is_windows { &[Code(3010), Code(1641)] } else { &[] };
        Self { success: success.unwrap_or(&[Code(0)]).into(), reboot: reboot.unwrap_or(usual).into(), is_windows }
    }

    pub(crate) fn meaning(&self, code: u32) -> Meaning {
        match code {
            _ if self.reboot.contains(&Code(code)) => Meaning::RebootDue,
            _ if self.success.contains(&Code(code)) => Meaning::Success,
            BUSY if self.is_windows => Meaning::Busy,
            _ => Meaning::Failure,
        }
    }

    pub(crate) fn is_success(&self, code: u32) -> bool {
        matches!(self.meaning(code), Meaning::Success | Meaning::RebootDue)
    }

    pub(crate) fn describe(&self, code: u32) -> String {
        match NAMES.iter().find(|(known, _)| *known == code).filter(|_| self.is_windows) {
            Some((_, name)) => format!("exit {code} ({name})"),
            None if code > 0xFFFF => format!("exit {code} ({code:#X})"),
            None => format!("exit {code}"),
        }
    }

    /// The codes that mean success.
    pub(crate) fn list(&self) -> String {
        self.success.iter().chain(&self.reboot).map(|code| code.0.to_string()).collect::<Vec<_>>().join(" or ")
    }
}

#[cfg(test)]
mod tests {
    use super::Meaning::*;
    use super::*;

    #[test]
    fn only_windows_has_reboot_codes_of_its_own_and_a_given_list_replaces_them() {
        let meanings = |codes: Codes| [0, 3010, 1641, 1618, 1603, 3020].map(|code| codes.meaning(code));
        assert_eq!(
            meanings(Codes::new(Manager::Msi, None, None)),
            [Success, RebootDue, RebootDue, Busy, Failure, Failure]
        );
        assert_eq!(meanings(Codes::new(Manager::Apt, None, None))[1..], [Failure; 5]);
        let own = Codes::new(Manager::Msi, Some(&[Code(1603)]), Some(&[Code(3020)]));
        assert_eq!(meanings(own), [Failure, Failure, Failure, Busy, Success, RebootDue]);
    }

    #[test]
    fn a_code_is_the_same_in_each_spelling() {
        assert_eq!(["0x80070643", "-2147023293", "2147944003"].map(str::parse), [const { Ok(Code(0x8007_0643)) }; 3]);
    }
}
