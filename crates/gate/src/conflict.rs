//! The ways in which a call can stop being what was approved.

use byleave_policy::Audience;

use crate::excerpt::Excerpt;

/// Something that an approval was bound to has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// The call, as it is judged now, differs from the one that the approver saw.
    Differs { tool: String, how: Difference },
    /// The result of this tool's guard has changed.
    GuardChanged { tool: String },
    /// The file at this path has changed.
    FileChanged(Excerpt),
    /// A call that began without an approval would need one for its next round.
    NowNeedsApproval,
    /// The request takes no fresh proof to approve, and a mapped server now drives a screen.
    NowNeedsFreshProof,
    /// An earlier attempt found a conflict, and described it in these words.
    FoundEarlier(String),
}

/// How a call differs from the one that was approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    Definition,
    Arguments,
    Effects,
    Subjects,
    Placement,
    /// An identical change has been sent since, which the approver was not told of.
    Repeat,
    /// The journal has since run out of room for it.
    Journal,
    Approver,
}

impl Conflict {
    /// The conflict in words.
    pub fn render(&self, audience: Audience) -> String {
        match (self, audience) {
            (Self::Differs { tool, how }, _) => {
                format!("{tool} is not what was approved: {}", how.describe())
            }
            (Self::GuardChanged { tool }, _) => {
                format!("what {tool} depends on has changed since the request was made")
            }
            (Self::FileChanged(path), _) => {
                let path = path.render(audience);
                format!("{path} has changed since the request was made")
            }
            (Self::NowNeedsApproval, _) => {
                "the call has come to need approval since it began".to_owned()
            }
            (Self::NowNeedsFreshProof, _) => {
                "a server that drives a screen has been mapped since the request was made"
                    .to_owned()
            }
            (Self::FoundEarlier(words), Audience::Agent) => words.clone(),
            // The words may name a redacted path. The earlier attempt's record has the details.
            (Self::FoundEarlier(_), Audience::Log) => {
                "an earlier attempt found that what the request depends on has changed".to_owned()
            }
        }
    }
}

impl Difference {
    fn describe(self) -> &'static str {
        match self {
            Self::Definition => "its definition has changed",
            Self::Arguments => "the map now sets other arguments for it",
            Self::Effects => "it now has another effect",
            Self::Subjects => "a path in it now leads somewhere else",
            Self::Placement => "it would now run somewhere else, or with other folders open",
            Self::Repeat => "an identical call has been sent since, so this may do it twice",
            Self::Journal => "the journal can no longer keep its files, so it could not be undone",
            Self::Approver => "it now needs someone else's approval",
        }
    }
}
