//! Lets Ctrl-C stop a search in good order, so that what it has found can still be reported.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on, the first Ctrl-C or request to stop only sets a flag. A second one ends hotdiff.
#[expect(
    unsafe_code,
    reason = "a signal handler cannot be installed without it"
)]
pub(crate) fn catch_interrupt() {
    extern "C" fn note_interrupt(_signal: nix::libc::c_int) {
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
    }

    let flags = SaFlags::SA_RESETHAND | SaFlags::SA_RESTART;
    let action = SigAction::new(SigHandler::Handler(note_interrupt), flags, SigSet::empty());
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        // SAFETY: the handler only stores to an atomic, which is safe at any moment.
        _ = unsafe { sigaction(signal, &action) };
    }
}

/// Tells whether the user has asked hotdiff to stop since [`catch_interrupt`].
pub(crate) fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}
