//! Keeps the view of the last command, which the next one most likely needs too.

use std::io;
use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::{View, ViewSpec};
use crate::contained::protocol::Line;

/// The views of one sandbox.
#[derive(Default)]
pub(in crate::contained) struct Views {
    last: Mutex<Option<Arc<View>>>,
    /// Each [`ViewInUse`] holds a clone.
    users: Arc<()>,
}

/// A view that a command holds until it has gone.
pub(in crate::contained) struct ViewInUse {
    view: Arc<View>,
    _counted: Arc<()>,
}

impl Views {
    /// The last view if it still serves, and otherwise a new one.
    pub async fn get(&self, init: &Line, spec: ViewSpec) -> io::Result<ViewInUse> {
        let mut last = self.last.lock().await;

        let view = match last.take() {
            Some(view) if view.still_serves(&spec) => view,
            _ => {
                let is_idle = Arc::strong_count(&self.users) == 1;
                Arc::new(View::request(init, spec, is_idle).await?)
            }
        };
        *last = Some(Arc::clone(&view));

        Ok(ViewInUse {
            view,
            _counted: Arc::clone(&self.users),
        })
    }
}

impl Deref for ViewInUse {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}
