//! `subscriptions/listen`. Each subscription passes the gate, and each notification is checked
//! against the map as it is when that notification arrives.

mod delivering;
mod following;
mod interests;
pub mod listener;
