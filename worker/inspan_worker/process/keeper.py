"""The program that stands between a guard and one command, and ends every process that the command leaves.

    keeper SOCKET LAUNCH [ARGUMENT]...

It asks the guard what to run, and then splits in two. The front is the process that the caller waits for: it exits
with the command's status as soon as the command does. The keeper stays for as long as the command has descendants,
and kills them when the guard hangs up or falls silent, or when the front is killed.

It starts once per command, so it imports only what is built into the interpreter until there is something to kill.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix as os  # `os` itself would add a third to the time of a start
import select
import sys
import time

MARK = "INSPAN_LAUNCH"
GRACE_S = 0.5
SILENCES = 8  # patience runs out in steps, so that a sleep of the whole machine takes only one
PR_SET_CHILD_SUBREAPER = 36
SOONER_KILLED = 300  # of 1,000
# The front only has to wait for a number, which a shell does in a tenth of Python's memory.
FRONT = 'read status; exit "${status:-137}"'


def main() -> None:
    line = _socket.socket(_socket.AF_UNIX)
    line.connect(sys.argv[1])
    request = marshal.dumps((sys.argv[2], sys.argv[3:], os.environ))
    line.sendall(len(request).to_bytes(4) + request)
    size = int.from_bytes(line.recv(4, _socket.MSG_WAITALL))
    if not size:
        sys.exit(137)
    argv, env, cwd, patience_s, abrupt, most_processes, sys.path = marshal.loads(line.recv(size, _socket.MSG_WAITALL))

    front, back = (end.detach() for end in _socket.socketpair())
    if os.fork():
        os.dup2(front, 0)
        os.execve("/bin/sh", ["sh", "-c", FRONT], {})
    os.close(front)
    os.setsid()
    line.sendall(os.getpid().to_bytes(4))
    Keeper(line.detach(), back, patience_s).keep(argv, env, cwd, abrupt, most_processes)
    os._exit(0)


class Keeper:
    def __init__(self, guard: int, front: int, patience_s: float | None) -> None:
        self.guard = guard
        self.front = front
        self.patience_s = patience_s
        self.mark = os.urandom(8).hex()
        self.adopts = _become_subreaper()
        self.command = 0

    def keep(self, argv: list[str], env: dict[str, str], cwd: str, abrupt: bool, most_processes: int | None) -> None:
        child_exited, wake = os.pipe()
        os.set_blocking(wake, False)
        _signal.set_wakeup_fd(wake)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        self.command = _start(argv, {**env, MARK: self.mark}, cwd, most_processes)
        # An agent's `pkill python` must not take away the process that cleans up after it.
        _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
        null = os.open("/dev/null", os.O_RDWR)
        for stream in range(3):
            os.dup2(null, stream)

        try:
            silences = 0
            while self._reap():
                watched = [self.guard, child_exited, *([self.front] if self.command else [])]
                ready = select.select(watched, [], [], (self.patience_s or 60) / SILENCES)[0]
                if self.guard in ready:
                    silences = 0
                elif not ready and self.patience_s:
                    silences += 1
                if silences >= SILENCES or not all(os.read(fd, 4096) for fd in ready):
                    break
            else:
                return
        except ConnectionError:
            pass
        if abrupt and self.command:
            try:
                os.killpg(self.command, _signal.SIGKILL)
            except (ProcessLookupError, PermissionError):  # it has yet to make its group
                os.kill(self.command, _signal.SIGKILL)
        self._kill_all()

    def _reap(self) -> bool:
        """Collect the dead, pass the command's status to the front, and say whether any process is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.command:
                    self.command = 0
                    status = os.waitstatus_to_exitcode(ended[1])
                    os.write(self.front, b"%d\n" % (status if status >= 0 else 128 - status))
        except ChildProcessError:
            return not self.adopts and bool(self._family())
        except BrokenPipeError:
            return self._reap()
        return True

    def _family(self) -> list[int]:
        """Return the descendants; and, where orphans go to init and not here, whatever carries this launch's mark."""
        import psutil

        family = [child.pid for child in psutil.Process().children(recursive=True)]
        if not self.adopts:
            marked = psutil.process_iter(["environ"], ad_value={})
            family += [process.pid for process in marked if process.info["environ"].get(MARK) == self.mark]
        return family

    def _kill_all(self) -> None:
        give_up = time.monotonic() + 10  # a process of another user, or one stuck in the kernel, cannot be killed
        self._signal_all(_signal.SIGTERM)
        force = time.monotonic() + GRACE_S
        while self._reap() and time.monotonic() < give_up:
            if time.monotonic() > force:
                self._signal_all(_signal.SIGKILL)
            time.sleep(0.005)

    def _signal_all(self, number: int) -> None:
        for pid in self._family():
            try:
                if number == _signal.SIGKILL and os.getpgid(pid) != os.getpid():  # no fork outruns that of a group
                    os.killpg(os.getpgid(pid), number)
                os.kill(pid, number)
            except (ProcessLookupError, PermissionError):
                pass


def _become_subreaper() -> bool:
    """Have Linux hand orphaned descendants to this process, so that neither `setsid` nor a double fork escapes."""
    if sys.platform != "linux":
        return False
    import _ctypes  # a sixth of the cost of a command would go to importing ctypes

    prctl = _ctypes.dlsym(_ctypes.dlopen(None, 0), "prctl")  # type: ignore[arg-type]
    return bool(_ctypes.call_function(prctl, (PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) == 0)


def _give_way(most_processes: int | None) -> None:
    """Where processes or memory run out, it is to be the command that fails, and not the worker that saves its work."""
    if most_processes:
        import resource

        resource.setrlimit(resource.RLIMIT_NPROC, (most_processes, resource.getrlimit(resource.RLIMIT_NPROC)[1]))
    try:
        score = os.open("/proc/self/oom_score_adj", os.O_RDWR)
        os.write(score, b"%d" % min(int(os.read(score, 16)) + SOONER_KILLED, 1000))
    except OSError:
        pass


def _start(argv: list[str], env: dict[str, str], cwd: str, most_processes: int | None) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored_by_python, _signal.SIG_DFL)
        _give_way(most_processes)
        os.chdir(cwd)
        if "/" in argv[0]:
            os.execve(argv[0], argv, env)
        from os import execvpe

        execvpe(argv[0], argv, env)
    except (OSError, ValueError) as error:
        os.write(2, f"{argv[0]}: {getattr(error, 'strerror', error)}\n".encode(errors="replace"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)
