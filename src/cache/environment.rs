//! The variables that a cached pass depends on.
//!
//! All count but those that differ between two terminals, or between a terminal and a hook.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::system::shell::users_path;

/// A `*` at either end stands for any text.
const LEFT_OUT: [&str; 8] = [
    // Git and other hook runners
    "GIT_* GITHEAD_* HUSKY* LEFTHOOK_* SKIP",
    // The shell
    "_ __* _OLD_* _P9K_* PWD OLDPWD SHLVL SHELL PS1 PS2 PS3 PS4 PROMPT RPROMPT PROMPT_COMMAND PROMPT_EOL_MARK \
     HISTFILE* HISTSIZE HISTCONTROL HISTIGNORE HISTTIMEFORMAT BASH_* ZSH* ZDOTDIR USER_ZDOTDIR FPATH MANPATH \
     INFOPATH EDITOR VISUAL BROWSER *PAGER LESS LESSOPEN LESSCLOSE LESS_TERMCAP_* STARSHIP_* ATUIN_* POSH_* \
     P9K_* DIRENV_* FNM_MULTISHELL_PATH",
    // The terminal
    "TERM TERM_* TERMINAL_* TERMINFO* TERMCAP LC_TERMINAL* LINES COLUMNS TTY GPG_TTY TMUX* STY WINDOW WINDOWID ZELLIJ* \
     ITERM_* KITTY_* WEZTERM_* ALACRITTY_* GHOSTTY_* KONSOLE_* GNOME_TERMINAL_* VTE_VERSION WT_* WARP_* \
     VSCODE_* ZED_*",
    // The session
    "XDG_SESSION_* XDG_SEAT XDG_VTNR XDG_RUNTIME_DIR XDG_ACTIVATION_TOKEN DBUS_* DISPLAY WAYLAND_DISPLAY \
     XAUTHORITY SESSION_MANAGER SECURITYSESSIONID XPC_* INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID \
     WSL_INTEROP MOTD_SHOWN MAIL TMPDIR LOGNAME",
    "SSH_*",
    // Colours
    "NO_COLOR FORCE_COLOR CLICOLOR* COLORTERM COLORFGBG LSCOLORS LS_COLORS GREP_COLOR* GCC_COLORS PY_COLORS \
     CARGO_TERM_COLOR",
    // Coding agents
    "CLAUDECODE CLAUDE_* CODEX_* GEMINI_CLI* GEMINI_PROJECT_DIR GEMINI_SESSION_ID GEMINI_CWD GEMINI_PLANS_DIR CURSOR_* COPILOT_* \
     AGENT AI_AGENT GCM_INTERACTIVE GH_PROMPT_DISABLED COREPACK_ENABLE_AUTO_PIN NoDefaultCurrentDirectoryInExePath \
     OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE",
    "ANCHORS_*",
];

pub(super) struct Variables {
    counted: BTreeMap<String, Vec<u8>>,
    left_out: BTreeMap<String, Vec<u8>>,
}

impl Variables {
    pub fn of_this_process() -> Self {
        let patterns: Vec<&str> = LEFT_OUT.iter().flat_map(|group| group.split(' ')).collect();
        let mut variables = Self { counted: BTreeMap::new(), left_out: BTreeMap::new() };
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy().into_owned();
            if patterns.iter().any(|pattern| matches(pattern, &name)) {
                variables.left_out.insert(name, value.into_encoded_bytes());
            } else {
                variables.counted.insert(name, value.into_encoded_bytes());
            }
        }
        // Commands get this one from us.
        variables.left_out.remove("PWD");
        variables.counted.insert("PATH".to_owned(), search_order());
        variables
    }

    pub fn counted(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.counted
    }

    /// A variable that is left out still counts for a script that names it.
    pub fn named_in(&self, script: &str) -> Vec<(&String, &Vec<u8>)> {
        let script = script.replace("${", "$");
        self.left_out.iter().filter(|(name, _)| script.contains(&format!("${name}"))).collect()
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    if let Some(start) = pattern.strip_suffix('*') {
        return name.starts_with(start);
    }
    match pattern.strip_prefix('*') {
        Some(end) => name.ends_with(end),
        None => name == pattern,
    }
}

/// The real folders of `PATH`, each once. A nested shell repeats some, and husky adds a relative one.
fn search_order() -> Vec<u8> {
    let mut folders: Vec<PathBuf> = Vec::new();
    for entry in std::env::split_paths(users_path()).filter(|entry| entry.is_absolute()) {
        if let Ok(folder) = entry.canonicalize()
            && !folders.contains(&folder)
        {
            folders.push(folder);
        }
    }
    std::env::join_paths(folders).unwrap_or_default().into_encoded_bytes()
}
