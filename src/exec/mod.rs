//! Threads, and the read-ahead window that every background stage is built on.

mod budget;
mod crew;
mod fan;
mod flight;
mod machine;
mod pool;
mod routine;
pub(crate) mod runtime;
mod staff;
mod window;

pub(crate) use crew::Crew;
pub(crate) use fan::{Branch, Fan};
pub(crate) use flight::{Flight, Launcher};
pub(crate) use machine::cores;
pub(crate) use pool::is_pool_thread;
pub(crate) use routine::{Call, Routine, Scratch};
pub(crate) use staff::Staff;
pub(crate) use window::{Bounds, Depth, Done, Job, Outlet, Window, Work};
