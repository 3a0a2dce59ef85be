//! The files that Git's settings make into code: its hooks, and the files that they include.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::LayerCall;
use super::analysis::CallAnalysis;
use crate::kinds::git::{Config, Repository};
use crate::map::with_real_paths;

/// The hooks folders and settings files of the user, and of each repository that holds a folder of
/// the scope or a file that the call may change.
pub(super) fn hooks_and_settings(
    call: LayerCall,
    analysis: &CallAnalysis,
) -> io::Result<Vec<PathBuf>> {
    let home = &call.layer.map.dirs.home;

    let mut starts: Vec<&Path> = call.tool.row.scope_paths().map(PathBuf::as_path).collect();
    for file in analysis.files.iter().filter(|file| file.may_be_changed()) {
        starts.extend(file.reached().filter_map(Path::parent));
    }
    starts.dedup();

    let mut tops = BTreeSet::new();
    for start in starts {
        if let Some(repository) = Repository::containing(start, call.facts) {
            tops.insert(repository.top);
        }
    }

    let mut paths = Vec::new();
    if tops.is_empty() {
        let config = Config::read(None, home, call.facts)?;
        paths.extend(config.paths("core.hookspath", home, home));
        paths.extend(config.files);
    }

    for top in tops {
        let repository = Repository { top };
        let config = Config::read(Some(&repository), home, call.facts)?;

        paths.push(repository.common_folder(call.facts).join("hooks"));
        paths.extend(config.paths("core.hookspath", &repository.top, home));
        paths.extend(config.files);
    }

    Ok(with_real_paths(&paths, call.facts))
}
