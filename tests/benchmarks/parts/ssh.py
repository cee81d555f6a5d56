"""Commands on one host, through OpenSSH's server on loopback."""

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.jobs import Journal
from tests.support.sshd import Sshd

COMMANDS = 200


def measure(bench):
    count = bench.size(COMMANDS)
    with Dueline(bench) as dueline, Sshd(dueline.folder / "sshd") as sshd:
        journal = Journal(dueline.folder / "timed")
        jobs = [journal.job(number) for number in range(count)]

        def seconds(jobs, reuse):
            started, logins = len(journal), sshd.logins
            taken = dueline.inside.call("dueline_timings:ssh_commands", sshd.server(), jobs, reuse)
            assert len(journal) - started == len(jobs)
            assert sshd.logins - logins == (1 if reuse else len(jobs))
            return taken

        # This one loads paramiko.
        seconds(jobs[:1], reuse=True)
        bench.take_turns(
            dueline=lambda: {
                "ssh reused": seconds(jobs, reuse=True),
                "ssh anew": seconds(jobs, reuse=False),
            }
        )
