"""A host for `--host`: a real sshd on loopback, behind a network that can be cut or stalled.

It has its own keys and configuration, and namespaces of its own. There the client's folder is empty, and the
home folder is one that the client sees empty, so a path that leaks across finds nothing.

As a script it serves the window's tests: it prints its details, and cuts the links for each line of input.
"""

import contextlib
import json
import os
import pwd
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

NAME = "box"
# As root, sshd would need an account and a folder of its own on the machine, so it is told that it is not.
ISOLATED = """
set -e
mount --bind "$1/passwd" /etc/passwd
mount --bind "$1/disk" "$1/home"
mount -t tmpfs none "$1/client"
shift
exec unshare --map-user=1000 --map-group=1000 "$@"
"""


class UnavailableError(Exception):
    pass


def can_isolate():
    trial = "mount --bind /etc/passwd /etc/passwd && unshare --map-user=1000 --map-group=1000 true"
    return subprocess.run(f"unshare -Urm sh -c '{trial}'", shell=True, capture_output=True).returncode == 0


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    """The limit is there to end a hang, not to measure."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Network:
    """Carries connections to a port of this machine."""

    def __init__(self, target):
        self.target, self.ends, self.stalled = target, [], set()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                pair = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.target))
                self.ends += pair
                for source, sink in (pair, pair[::-1]):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.carry, args=(source, sink), daemon=True).start()

    def carry(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and source not in self.stalled:
                sink.sendall(data)
            if source not in self.stalled:
                sink.shutdown(socket.SHUT_WR)

    def stall(self):
        """The open connections carry nothing more, not even their end."""
        self.stalled.update(self.ends)

    def cut(self):
        for end in self.ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        self.listener.shutdown(socket.SHUT_RDWR)
        for end in (self.listener, *self.ends):
            end.close()


class LoopbackHost:
    """`home` is the home folder as the host names it, and `disk` the same folder as tests can reach it."""

    def __init__(self, root):
        self.root, self.isolated = root, can_isolate()
        self.tools = Path(sys.executable).parent
        if not (self.tools / "sshd").exists():
            self.tools = None
        if not self.tool("sshd") or (os.getuid() == 0 and not self.isolated):
            raise UnavailableError("this needs sshd, and as root also user namespaces")
        self.client, self.disk, self.bin = root / "client", root / "disk", root / "bin"
        self.home = root / "home" if self.isolated else self.disk
        for folder in (self.client, self.disk, self.bin, self.home):
            folder.mkdir(exist_ok=True)
        for key in ("host_key", "key"):
            subprocess.run(
                [self.tool("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", root / key], check=True
            )
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.network = Network(self.port)
        self.configure_client()
        self.python = self.add_python("it's $an `odd` \\ python!", f'exec {shlex.quote(sys.executable)} "$@"')
        self.sshd = self.start_sshd()

    def tool(self, name):
        return shutil.which(name, path=self.tools or os.environ["PATH"] + ":/usr/sbin")

    def configure_client(self):
        user = "user" if self.isolated else pwd.getpwuid(os.getuid()).pw_name
        (self.root / "known_hosts").write_text(f"{NAME} {(self.root / 'host_key.pub').read_text()}")
        (self.root / "ssh_config").write_text(f"""
            HostName 127.0.0.1
            Port {self.network.port}
            User {user}
            HostKeyAlias {NAME}
            IdentityFile {self.root}/key
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {self.root}/known_hosts
            GlobalKnownHostsFile /dev/null
            StrictHostKeyChecking yes
            RequestTTY force
            RemoteCommand false
        """)
        (self.bin / "ssh").write_text(
            f'#!/bin/sh\necho >> {self.root}/logins\nexec {self.tool("ssh")} -F {self.root}/ssh_config "$@"\n'
        )
        (self.bin / "ssh").chmod(0o755)
        (self.root / "logins").touch()

    def start_sshd(self):
        package = Path(shutil.which("graphstep")).resolve().parents[1] / "lib/graphstep/python"
        settings = "OMP_NUM_THREADS=1 CUDA_VISIBLE_DEVICES="
        (self.root / "passwd").write_text(f"user:*:1000:1000::{self.home}:/bin/sh\n")
        (self.root / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {self.root}/host_key
            AuthorizedKeysFile {self.root}/key.pub
            PidFile none
            StrictModes no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            PermitUserRC no
            SetEnv HOME={self.home} PYTHONPATH={package} PATH=/usr/bin:/bin {settings}
        """)
        command = [self.tool("sshd"), "-D", "-e", "-f", self.root / "sshd_config"]
        if self.isolated:
            command = ["unshare", "-Urm", "sh", "-c", ISOLATED, "sh", self.root, *command]
        log = self.root / "sshd.log"
        with log.open("w") as errors:
            sshd = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=errors, stderr=errors)
        wait_until(lambda: "Server listening" in log.read_text() or sshd.poll() is not None)
        assert sshd.poll() is None, log.read_text()
        return sshd

    def add_python(self, name, script):
        """An interpreter on the host. Its process is among those that `running` looks at."""
        (self.disk / name).write_text(f'#!/bin/sh\necho $$ >> "$HOME/pids"\n{script}\n')
        (self.disk / name).chmod(0o755)
        return f"~/{name}"

    def environment(self):
        return os.environ | {"PATH": f"{self.bin}:{os.environ['PATH']}", "TMPDIR": str(self.client)}

    def logins(self):
        return len((self.root / "logins").read_text())

    def running(self):
        """Of the processes that have put themselves in ~/pids."""
        return [pid for pid in (self.disk / "pids").read_text().split() if is_running(pid)]

    def kept_files(self):
        return sorted(path for path in (self.disk / ".cache/graphstep/captures").rglob("*") if path.is_file())

    def close(self):
        self.network.close()
        self.sshd.terminate()
        self.sshd.wait()


def main():
    try:
        host = LoopbackHost(Path(sys.argv[1]))
    except UnavailableError as error:
        print(json.dumps({"unavailable": str(error)}), flush=True)
        return
    with contextlib.closing(host):
        print(json.dumps({"python": host.python, "home": str(host.home)}), flush=True)
        for _ in sys.stdin:
            host.network.cut()


if __name__ == "__main__":
    main()
