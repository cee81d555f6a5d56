"""Transfers over SFTP on loopback, beside OpenSSH's `sftp` with the same server."""

import filecmp
import os
import shutil
import subprocess
import time
from functools import partial

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.support.parts import program
from tests.support.sshd import Sshd

MEGABYTES, FILES = 1000, 1000
#: By case: the files of the source folder, and which end is the server.
CASES = {"get": ("large", "from"), "put": ("large", "to"), "small": ("small*", "to")}
_QUIET_SECONDS = 5


def measure(bench):
    folder = bench.new_folder()
    source, target = folder / "out", folder / "in"
    source.mkdir()
    with (source / "large").open("wb") as file:
        file.writelines(os.urandom(10**6) for _ in range(bench.size(MEGABYTES)))
    for number in range(bench.size(FILES)):
        (source / f"small{number}").write_bytes(os.urandom(1000))
    with Sshd(folder / "sshd") as sshd:
        bench.take_turns(
            floor=partial(_with_openssh, sshd, source, target),
            dueline=partial(_with_dueline, bench, sshd, source, target),
        )
    shutil.rmtree(folder)


def _with_openssh(sshd, source, target):
    known = sshd.folder / "known_hosts"
    known.write_text(f"[127.0.0.1]:{sshd.port} {sshd.host_key}\n")
    command = [program("sftp", "openssh-client"), "-q", "-b-", "-Fnone", f"-P{sshd.port}"]
    command += [f"-i{sshd.folder}/user_key", f"-oUserKnownHostsFile={known}", "127.0.0.1"]
    figures = {}
    for case, (pattern, end) in CASES.items():
        _empty(target)
        order = f"{'get' if end == 'from' else 'put'} {source}/{pattern} {target}/\n"
        began = time.monotonic()
        subprocess.run(command, input=order, text=True, check=True, stdout=subprocess.DEVNULL)
        figures[f"sftp {case}"] = time.monotonic() - began
        _confirm(source, pattern, target)
    return figures


def _with_dueline(bench, sshd, source, target):
    with Dueline(bench) as dueline:
        site, figures = dueline.site, {}
        site.apply(
            *(
                {
                    "name": case,
                    "transfer": {
                        "from": f"{source}/{name}",
                        "to": str(target),
                        f"{end}_server": "box",
                    },
                }
                for case, (name, end) in CASES.items()
            ),
            {"name": "ticker", "command": "true", "schedules": [{"every": "1s"}], "keep": 10_000},
            servers=[sshd.definition()],
        )
        dueline.start()
        time.sleep(_QUIET_SECONDS)
        # The worker has not loaded paramiko yet, so that counts too.
        before = peak = dueline.process.memory_info().rss
        logins, spans = sshd.logins, []
        for case, (pattern, _end) in CASES.items():
            _empty(target)
            dueline.inside.call("dueline_transfers:launch", case)
            while not (span := dueline.inside.call("dueline_transfers:span", case)):
                peak = max(peak, dueline.process.memory_info().rss)
                time.sleep(0.25)
            figures[f"sftp {case}"] = span[1] - span[0]
            spans.append(span)
            _confirm(source, pattern, target)
        lags = partial(dueline.inside.call, "dueline_transfers:longest_lag")
        return figures | {
            "sftp logins": sshd.logins - logins,
            "sftp memory": peak - before,
            "sftp lag": lags(spans),
            "sftp lag before": lags([(spans[0][0] - _QUIET_SECONDS + 1, spans[0][0])]),
        }


def _empty(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.sync()


def _confirm(source, pattern, target):
    for file in source.glob(pattern):
        assert filecmp.cmp(file, target / file.name, shallow=False)
