//! The system calls that have no safe wrapper. All of askgate's `unsafe` is here.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::RawFd;

#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(target_os = "macos")]
pub(crate) use macos::*;

use crate::paths::entries;

/// Shows that the process has one thread and owns no descriptor yet, as at the start of `main`.
pub(crate) struct SingleThread(());

impl SingleThread {
    /// Leaves the parent's process tree, session and descriptors, so that a client that ends a call does not end
    /// the keeper. Returns `None` in the parent, which should exit.
    pub fn detach() -> io::Result<Option<Self>> {
        let inherited: Vec<RawFd> =
            entries("/dev/fd").filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect();
        for descriptor in inherited.into_iter().filter(|descriptor| *descriptor > 2) {
            // SAFETY: `keep` is the first thing that `main` calls, so no value in this process owns the descriptor.
            unsafe { libc::close(descriptor) };
        }
        // SAFETY: for the same reason there is no other thread, so the child finds no lock held.
        if checked(unsafe { libc::fork() })? != 0 {
            return Ok(None);
        }
        rustix::process::setsid()?;
        Ok(Some(Self(())))
    }
}

fn checked<T: PartialOrd + Default>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::os::fd::{AsFd, AsRawFd};
    use std::{fs, io};

    use rustix::mount::MountAttrFlags;
    use rustix::net::{AddressFamily, SocketType};
    use rustix::process::Pid;
    use rustix::thread::UnshareFlags;

    use super::{SingleThread, checked};
    use crate::wire::{Shell, split};

    impl SingleThread {
        pub fn unshare_user(&self) -> io::Result<()> {
            // SAFETY: as in `unshare_folders`.
            Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWUSER) }?)
        }

        /// Runs `init` in a copy of this process, as the first one of new namespaces.
        pub fn fork_into(&self, namespaces: UnshareFlags, init: impl FnOnce()) -> io::Result<Pid> {
            let flags = libc::c_ulong::from(namespaces.bits() | libc::SIGCHLD as u32);
            // SAFETY: with no stack and no shared memory, `clone` is `fork`, and `self` shows there is one thread.
            let pid =
                checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) })?;
            if let Some(child) = Pid::from_raw(pid as i32) {
                return Ok(child);
            }
            // SAFETY: ignoring a signal installs no handler. The kernel then reaps orphans for this process.
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
            init();
            signal_hook::low_level::exit(0)
        }
    }

    /// Gives this thread a root and a current folder of its own, which it needs to change its mount namespace.
    pub(crate) fn unshare_folders() -> io::Result<()> {
        // SAFETY: only unsharing the table of descriptors could break what another thread owns.
        Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::FS) }?)
    }

    pub(crate) fn unshare_mounts() -> io::Result<()> {
        // SAFETY: as in `unshare_folders`.
        Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }?)
    }

    pub(crate) fn unshare_network() -> io::Result<()> {
        // SAFETY: as in `unshare_folders`.
        Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }?)
    }

    /// Adds flags to a mount and to all mounts below it.
    pub(crate) fn restrict_mounts(top: impl AsFd, flags: MountAttrFlags) -> io::Result<()> {
        mount_setattr(top, libc::AT_RECURSIVE, [flags.bits().into(), 0, 0, 0])
    }

    pub(crate) fn make_mount_writable(mount: impl AsFd) -> io::Result<()> {
        mount_setattr(mount, 0, [0, MountAttrFlags::MOUNT_ATTR_RDONLY.bits().into(), 0, 0])
    }

    /// `attributes` are the fields of `struct mount_attr`: set, clear, propagation and user namespace.
    fn mount_setattr(mount: impl AsFd, flags: i32, attributes: [u64; 4]) -> io::Result<()> {
        let (mount, flags) = (mount.as_fd().as_raw_fd(), flags | libc::AT_EMPTY_PATH);
        let (pointer, size) = (attributes.as_ptr(), size_of_val(&attributes));
        // SAFETY: the kernel only reads the path and `size` bytes at `pointer`, and both outlive the call.
        checked(unsafe { libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), flags, pointer, size) })
            .map(drop)
    }

    pub(crate) fn bring_up_loopback() -> io::Result<()> {
        let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
        // SAFETY: `ifreq` is plain data, for which all zeros are valid.
        let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        // SAFETY: this request reads one `ifreq`, which outlives the call.
        checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) })
            .map(drop)
    }

    pub(crate) fn parent_command() -> io::Result<Shell> {
        let parent = std::os::unix::process::parent_id();
        Ok(Shell {
            program: fs::read_link(format!("/proc/{parent}/exe"))?,
            arguments: split(&fs::read(format!("/proc/{parent}/cmdline"))?).collect(),
        })
    }
}

#[cfg(target_os = "macos")]
mod macos {
    use std::io;

    use super::checked;
    use crate::wire::{Shell, split};

    /// The kernel gives the number of arguments, the program's path, some zero bytes, and the arguments.
    pub(crate) fn parent_command() -> io::Result<Shell> {
        let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, std::os::unix::process::parent_id() as i32];
        let mut size = 0;
        // SAFETY: `name` has three numbers, and with no buffer the kernel only writes `size`.
        checked(unsafe {
            libc::sysctl(name.as_mut_ptr(), 3, std::ptr::null_mut(), &raw mut size, std::ptr::null_mut(), 0)
        })?;
        let mut bytes = vec![0u8; size];
        let buffer = bytes.as_mut_ptr().cast();
        // SAFETY: the kernel writes at most `size` bytes, which is the buffer's length.
        checked(unsafe {
            libc::sysctl(name.as_mut_ptr(), 3, buffer, &raw mut size, std::ptr::null_mut(), 0)
        })?;
        bytes.truncate(size);
        let (count, rest) = bytes.split_first_chunk().ok_or(io::ErrorKind::InvalidData)?;
        let mut words = split(rest);
        let program = words.next().unwrap_or_default().into();
        let arguments = words.skip_while(|word| word.is_empty()).take(u32::from_ne_bytes(*count) as usize);
        Ok(Shell { program, arguments: arguments.collect() })
    }
}
