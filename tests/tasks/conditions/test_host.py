import shutil
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from dueline import Context, Failure, Server
from tasks.conditions.cpu_below import CpuBelow
from tasks.conditions.file_exists import FileExists, FileMissing
from tasks.conditions.free_disk_above import FreeDiskAbove
from tasks.conditions.free_memory_above import FreeMemoryAbove
from tasks.conditions.host import parse_size


def check(condition, context, **data):
    form = condition.form(data)
    assert form.errors == {}
    assert condition().summary(form.cleaned_data)
    return condition().check(form.cleaned_data, context)


def test_a_busy_host_is_found_busy(host_context):
    with subprocess.Popen(["yes"], stdout=subprocess.DEVNULL) as burner:
        try:
            assert check(CpuBelow, host_context, percent="1%").endswith("not below 1%.")
        finally:
            burner.kill()


def test_remote_cpu_use_is_the_busy_share_between_two_samples():
    def answer(command, output, interrupted):
        output.write("cpu  100 0 100 900 50 0 0 0 0 0\ncpu  160 0 115 920 55 0 0 0 0 0\n")
        return 0

    context = Context(server=Server("box", "ssh"), host=SimpleNamespace(run=answer))
    assert check(CpuBelow, context, percent=76) is None
    assert check(CpuBelow, context, percent=75) == "CPU use is 75%, not below 75%."


def test_free_memory_is_compared(host_context):
    total = psutil.virtual_memory().total
    assert check(FreeMemoryAbove, host_context, size="20MB") is None
    assert check(FreeMemoryAbove, host_context, size=f"{total}B").startswith("Free memory is")


def test_free_disk_is_that_of_the_path(host_context, tmp_path):
    free, path = shutil.disk_usage(tmp_path).free, str(tmp_path)
    assert check(FreeDiskAbove, host_context, size=f"{free // 2}B", path=path) is None
    assert path in check(FreeDiskAbove, host_context, size=f"{free * 2}B", path=path)
    assert check(FreeDiskAbove, host_context, size="1kb", path="~") is None
    with pytest.raises(Failure, match="No such file"):
        check(FreeDiskAbove, host_context, size="1GB", path=f"{path}/missing")


@pytest.mark.parametrize("host_context", ["local", "dash", "bash", "busybox"], indirect=True)
def test_a_path_takes_globs_and_values_but_a_value_is_no_glob(host_context, tmp_path):
    for name in ("north 1.csv", "a*[b]\\c.txt"):
        (tmp_path / name).touch()
    host_context.environment = {"region": "north", "star": "*", "odd": "a*[b]\\c"}
    for name in ("north 1.csv", "${region} ?.csv", "*.csv", "${odd}.txt"):
        assert check(FileExists, host_context, path=f"{tmp_path}/{name}") is None
    for name, shown in [("${star}.csv", "*.csv"), ("$(true)north 1.csv",) * 2]:
        found = check(FileExists, host_context, path=f"{tmp_path}/{name}")
        assert found == f"There is no file {tmp_path}/{shown}."
    with pytest.raises(Failure, match="no parameter"):
        check(FileExists, host_context, path="${typo}")


def test_a_file_that_must_be_missing(host_context, tmp_path):
    assert check(FileMissing, host_context, path=f"{tmp_path}/*.off") is None
    (tmp_path / "a.off").touch()
    found = check(FileMissing, host_context, path=f"{tmp_path}/*.off")
    assert found == f"There is a file {tmp_path}/*.off."


def test_an_application_server_cannot_be_measured():
    with pytest.raises(Failure, match="no SSH server"):
        check(FreeMemoryAbove, Context(server=Server("shop", "app")), size="1GB")


@pytest.mark.parametrize("text", ["1.5GB", "1.5 gb", "1536M", "1536 MiB", "1610612736B"])
def test_a_size_is_read_in_any_spelling(text):
    assert parse_size(text) == 1_610_612_736


@pytest.mark.parametrize("text", ["500", "1,5GB", "-1GB", "lots"])
def test_an_unclear_size_is_refused(text):
    assert "with its unit" in FreeMemoryAbove.form({"size": text}).errors["size"][0]
