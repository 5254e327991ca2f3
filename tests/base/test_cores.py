import os
import subprocess
import sys

import pytest

from hardwon.base.cores import in_parallel


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)


def test_results_come_in_order_from_other_processes():
    jobs = [f"({number}, __import__('os').getpid())" for number in range(7)]
    numbers, processes = zip(*in_parallel(eval, jobs, 2), strict=True)
    assert numbers == tuple(range(7))
    assert len(set(processes) - {os.getpid()}) == 2


def test_one_core_starts_no_helper(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    assert list(in_parallel(eval, ["__import__('os').getpid()"], 2)) == [os.getpid()]


def test_an_error_is_raised_in_the_caller():
    results = in_parallel(int, ["1", "two"], 1)
    assert next(results) == 1
    with pytest.raises(ValueError, match="two"):
        next(results)


def test_the_jobs_of_a_killed_helper_are_done_all_the_same():
    dying = f"(os := __import__('os')).getpid() == {os.getpid()} or os.kill(os.getpid(), 9)"
    assert list(in_parallel(eval, ["1", dying, "3", "4"], 2)) == [1, True, 3, 4]


def test_no_helper_outlives_a_caller_that_stops_early():
    results = in_parallel(eval, ["__import__('os').getpid()", "__import__('time').sleep(600)"], 1)
    helper = next(results)
    results.close()
    with pytest.raises(ProcessLookupError):
        os.kill(helper, 0)


def test_a_script_is_not_run_again_and_its_folder_is_not_imported_from(tmp_path):
    (tmp_path / "pickle.py").write_text("open('imported', 'w')")
    (tmp_path / "bin").mkdir()
    script = tmp_path / "bin/script.py"
    script.write_text(
        "import os\nfrom hardwon.base.cores import in_parallel\nos.cpu_count = lambda: 2\n"
        "open('runs', 'a').write('x')\nprint(list(in_parallel(abs, [-1, -2], 2)))"
    )
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True) == "[1, 2]\n"
    assert (tmp_path / "runs").read_text() == "x"
    assert not (tmp_path / "imported").exists()
