//! A Windows Godot under Wine, on one machine of a test.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::{Host, addon, command_on, run};

/// Name the Windows Godot and the DLL for it. `WINEPREFIX` and the rest of Wine's own variables must be set too.
pub const GODOT_VARIABLE: &str = "DELTAPLAN_WINDOWS_GODOT";
pub const LIBRARY_VARIABLE: &str = "DELTAPLAN_WINDOWS_LIBRARY";
/// Where an addon has its DLL.
pub const LIBRARY: &str = "bin/windows-x86_64/deltaplan_net.dll";

/// A file of this machine as a Windows Godot must name it: that takes no path without a drive.
pub fn path(file: &Path) -> String {
    format!("Z:{}", file.display())
}

/// Wine's server makes the sockets of all its programs, so it must run in their network, and end with it.
pub struct Wine {
    godot: PathBuf,
    library: PathBuf,
    host: Option<Host>,
}

impl Wine {
    /// On the machine of this process.
    pub fn start() -> Result<Self> {
        Self::start_on(None)
    }

    /// A prefix has one server, so only one machine at a time can have Wine.
    pub fn start_on<'a>(host: impl Into<Option<&'a Host>>) -> Result<Self> {
        let host = host.into();
        let given =
            |name| std::env::var_os(name).map(PathBuf::from).with_context(|| format!("{name} isn't set"));
        let wine =
            Self { godot: given(GODOT_VARIABLE)?, library: given(LIBRARY_VARIABLE)?, host: host.cloned() };
        // Whatever Wine starts for itself would otherwise hold a game's output open after that has ended.
        for (program, argument) in [("wineserver", "--persistent"), ("wineboot", "--init")] {
            run(command_on(host, program).arg(argument).stdout(Stdio::null()).stderr(Stdio::null()))?;
        }
        Ok(wine)
    }

    /// Adds the DLL to the addon of the project in that folder, which then serves both systems.
    pub fn install(&self, project: &Path) -> Result<()> {
        let file = project.join(addon::FOLDER).join(LIBRARY);
        fs::create_dir_all(file.parent().expect("the library lies in bin/"))?;
        Ok(fs::copy(&self.library, file).map(drop)?)
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = command_on(self.host.as_ref(), "wine");
        command.arg(&self.godot);
        command
    }
}

impl Drop for Wine {
    /// It ends the server of this prefix alone.
    fn drop(&mut self) {
        for argument in ["--kill", "--wait"] {
            let _ = Command::new("wineserver").arg(argument).status();
        }
    }
}
