//! Threads, and the read-ahead window that every background stage is built on.

mod crew;
mod fan;
mod flight;
mod pool;
mod routine;
pub(crate) mod runtime;
mod window;

pub(crate) use crew::Crew;
pub(crate) use fan::{Branch, Fan};
pub(crate) use flight::{Flight, Launcher};
pub(crate) use pool::{cores, is_pool_thread};
pub(crate) use routine::{Call, Routine, Scratch};
pub(crate) use window::{Bounds, Depth, Done, Job, Outlet, Window, Work};
