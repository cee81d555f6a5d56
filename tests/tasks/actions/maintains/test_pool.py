import json
import os
import threading
from contextlib import closing
from datetime import date

import psutil

from dueline.output import MemoryOutput
from tasks.actions.maintains import pool
from tasks.runtime.keeper.calls import MAX_IDLE
from tasks.runtime.keeper.client import Keeper
from tasks.runtime.keeper.local import LocalHost
from tests.support.parts import wait_for

PID = "@maintain(public=True)\ndef pid(): return os.getpid()\n"


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_what_it_prints_or_logs_is_output_and_what_it_returns_is_the_result(maintains):
    maintains.write("""
        import logging
        @maintain(public=True)
        def load(context: Context, day):
            print("printed é")
            logging.getLogger("load").info("logged")
            subprocess.run("echo child; echo complaint >&2", shell=True)
            context.output.write("written\\n")
            context.warn("two rows left out")
            return [context.user, context.file, context.report, day.year, input.__name__]
    """)
    outcome = maintains.run(
        "load", {"day": date(2027, 1, 1)}, user="operator", file="/a.csv", report={"title": "T"}
    )
    assert json.loads(outcome.result) == ["operator", "/a.csv", {"title": "T"}, 2027, "input"]
    assert maintains.context.output.text("stdout") == "printed é\nchild\nwritten\n"
    assert maintains.context.output.text("stderr") == "INFO logged\ncomplaint\n"
    assert maintains.context.warnings == ["two rows left out"]


def test_a_process_is_used_again_until_a_file_changes(maintains):
    maintains.write("VALUE = 1", "_shared.py")
    maintains.write(PID + "import _shared\n@maintain(public=True)\ndef v(): return _shared.VALUE")
    first = maintains.run("pid").result
    assert maintains.run("pid").result == first != str(os.getpid())
    assert maintains.run("v").result == "1"
    maintains.write("VALUE = 2", "_shared.py")
    assert maintains.run("v").result == "2"
    assert is_gone(first)


def test_one_call_leaves_no_directory_or_environment_to_the_next(maintains):
    maintains.write("""
        @maintain(public=True)
        def move():
            before = [os.getpid(), os.getcwd(), os.environ.get("LEFT")]
            os.chdir("/")
            os.environ["LEFT"] = "behind"
            return before
    """)
    assert maintains.run("move").result == maintains.run("move").result


def test_neither_it_nor_its_subprocesses_have_duelines_settings(maintains, monkeypatch):
    monkeypatch.setenv("DUELINE_DATASOURCE_BANK", "postgresql://bank:hunter2@127.0.0.1/bank")
    maintains.write("@maintain(public=True)\ndef env(): subprocess.run('env')")
    maintains.run("env")
    assert "PATH=" in maintains.output
    assert "DUELINE_" not in maintains.output.replace("DUELINE_ATTEMPT=", "")


FAILURES = {
    "raise KeyError('x')": "KeyError: 'x'",
    "raise __import__('dueline').Failure('No file.')": "No file.",
    "sys.exit(0)": "The maintain called exit(0).",
    "os._exit(3)": "The maintain's process exited with code 3.",
    "os.kill(os.getpid(), 9)": "The maintain's process died: Killed.",
    "os.fork() and os._exit(4); time.sleep(600)": "The maintain's process exited with code 4.",
    "input()": "EOFError: EOF when reading a line",
}


def test_one_that_fails_or_dies_fails_only_its_own_execution(maintains):
    # All in one file, since each change of it costs new processes.
    maintains.write(
        PID
        + "".join(
            f"@maintain(public=True)\ndef bad{number}():\n    print('last words'); {body}\n"
            for number, body in enumerate(FAILURES)
        )
    )
    for number, detail in enumerate(FAILURES.values()):
        outcome = maintains.run(f"bad{number}")
        assert (outcome.status, outcome.detail) == ("error", detail)
        assert maintains.output.startswith("last words\n")
        assert maintains.run("pid").status == "ok"


def test_a_traceback_starts_in_the_maintain(maintains):
    maintains.write("@maintain(public=True)\ndef bad(): 1 / 0")
    maintains.run("bad")
    assert 'jobs.py", line 4, in bad' in maintains.output.splitlines()[1]


def test_an_interruption_ends_it_and_all_that_it_started(maintains):
    maintains.write("""
        @maintain(public=True)
        def hang():
            escaped = subprocess.check_output("setsid sleep 600 >/dev/null & echo $!", shell=True)
            try:
                print(os.getpid(), int(escaped), "ready")
                time.sleep(600)
            finally:
                print("cleaned up")
    """)
    output = MemoryOutput()
    outcome = maintains.run("hang", output=output, interrupted=lambda: "ready" in output.text())
    assert outcome.status == "error"
    assert all(map(is_gone, output.text().split()[:2]))
    assert output.text().endswith("cleaned up\n")


def test_a_background_child_is_left_alone_and_its_parent_is_not_used_again(maintains):
    maintains.write("""
        @maintain(public=True)
        def spawn():
            return [os.getpid(), subprocess.Popen(["sleep", "600"]).pid]
    """)
    parent, background = json.loads(maintains.run("spawn").result)
    assert is_gone(parent)
    assert not is_gone(background)
    psutil.Process(background).kill()


def test_calls_run_side_by_side_and_few_processes_stay(maintains, tmp_path):
    maintains.write(f"""
        @maintain(public=True)
        def meet():
            open("{tmp_path}/%d" % os.getpid(), "w").close()
            while len(os.listdir("{tmp_path}")) <= {MAX_IDLE}:
                time.sleep(0.01)
    """)
    module = "dueline_maintains.jobs"
    arguments = {"source": module, "module": module, "name": "meet"}
    with closing(Keeper()) as keeper, keeper.guard("meeting", False) as guard:
        for _ in range(MAX_IDLE + 1):
            call = (
                "dueline.maintains:run_maintain",
                arguments,
                pool.Context(host=LocalHost(guard)),
            )
            threading.Thread(target=pool.call, args=call, daemon=True).start()
        wait_for(lambda: sum(is_gone(path.name) for path in tmp_path.iterdir()) == 1)
    wait_for(lambda: all(is_gone(path.name) for path in tmp_path.iterdir()))
