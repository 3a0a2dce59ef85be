//! What approving a request for good would put in force.

use byleave_policy::Offer;

use super::section::Section;

/// An offer, as an admin is shown it.
pub struct OfferView {
    /// Each rule, and the project.
    pub section: Section,
    /// What the rules amount to.
    pub cautions: Vec<String>,
}

impl OfferView {
    pub fn of(offer: &Offer) -> Self {
        let mut section = Section::default();

        for rule in &offer.allow {
            section.add_literal("Allow", rule, "");
        }
        for host in &offer.reach {
            section.add_literal("Reach", host, "");
        }
        for command in &offer.unconfined {
            section.add_literal("Unconfined", command, "");
        }
        section.add_literal("Only in", offer.project.to_string_lossy(), "");

        Self {
            section,
            cautions: offer.cautions.clone(),
        }
    }
}
