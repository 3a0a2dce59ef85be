//! The words that suggest an effect. Each list is separated by single spaces.

use byleave_policy::Effect;

/// Words that are hardly ever anything but verbs, with the effect of each.
pub(super) const VERBS: [(Effect, &str); 7] = [
    (Effect::Pay, "pay buy sell withdraw"),
    (
        Effect::Delete,
        "delete remove drop destroy purge erase wipe truncate revoke uninstall prune teardown \
         discard rm del unlink unpublish expunge cleanup",
    ),
    (
        Effect::Publish,
        "publish promote retweet approve rollback unshare",
    ),
    (Effect::Send, "send notify invite respond broadcast"),
    (
        Effect::Execute,
        "exec execute eval evaluate spawn launch kill invoke click press restart rerun retry \
         terminate tap swipe drag interact reboot",
    ),
    (
        Effect::Write,
        "write create set add edit put insert move rename save append replace modify manage \
         upsert enable disable assign unassign attach detach configure install mkdir init \
         initialize restore unarchive toggle apply register unregister reset resize duplicate \
         subscribe unsubscribe activate deactivate provision resolve reopen reorder \
         dismiss acknowledge mute snooze",
    ),
    (
        Effect::Read,
        "get read find fetch describe show lookup retrieve inspect explain whoami",
    ),
];

/// Words that are verbs in some names and nouns in others, as `post` is in `get_post`.
pub(super) const VERBS_OR_NOUNS: [(Effect, &str); 7] = [
    (Effect::Pay, "charge refund purchase payout"),
    (Effect::Delete, "clear trash flush"),
    (
        Effect::Publish,
        "deploy push merge share tweet comment submit release grant fork react",
    ),
    (Effect::Send, "send post reply forward upload transfer"),
    (
        Effect::Execute,
        "run start stop trigger call cancel pause resume build type fill \
         open close select connect disconnect abort",
    ),
    (
        Effect::Write,
        "update patch import copy mark archive commit checkout stash rebase clone pull sync \
         store scale lock unlock switch change link tag label complete transition schedule \
         download export generate record upgrade watch star pin fix format authenticate login",
    ),
    (
        Effect::Read,
        "list search query view count echo browse check validate analyze analyse compare diff \
         preview calculate convert extract scrape crawl discover recommend suggest summarize \
         estimate verify ping wait grep return display provide look research navigate go \
         hover scroll screenshot",
    ),
];

/// Verbs that may only return what they make. With a read-only hint, they count as reads.
pub(super) const PRODUCERS: &str = "generate export download format run";

/// What may stand before the verb that a description opens with.
pub(super) const PREAMBLE: &str = "use this tool to a the allows lets you will can for";

/// A server with one of these drives a screen, where a comment is not a team's.
pub(super) const SCREEN_ACTIONS: &str = "click tap";

/// A name with no verb that ends in one of these asks for information.
pub(super) const INFORMATION: &str = "info information status detail log history stat statistic \
    summary schema version help doc documentation metadata usage report metric overview top tree \
    health content size insight ps";

/// What other people see as soon as it is made or changed.
pub(super) const PUBLIC_THINGS: &str = "comment issue gist ticket story epic post tweet review \
    reaction discussion release deployment announcement wiki incident permission collaborator pr";

/// What goes to particular people.
pub(super) const MESSAGES: &str = "message email mail sms invitation invite reply";

/// What moves money when it is made.
pub(super) const PAYMENTS: &str = "payment refund charge payout transfer purchase";

/// What stays with its owner, even on a service that a team shares.
pub(super) const PRIVATE_THINGS: &str = "draft notification subscription preference setting \
    active default current session branch local download export filter";

/// A server that can change one of these is probably a place where people work together.
pub(super) const TEAM_THINGS: &str = "comment issue ticket story incident";

/// Arguments that say to whom something goes.
pub(super) const ADDRESSEES: &str = "recipient cc bcc attendee invitee";
