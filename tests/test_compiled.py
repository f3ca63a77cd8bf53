"""Cached machine code follows the source of what it calls."""

import subprocess
import sys

CALLEE = "from foldin.compiled import compiled\n@compiled\ndef inside(): return {}\n"
CALLER = """
from foldin.compiled import compiled
from foldin_callee import inside
@compiled
def outside(): return inside()
print(outside(), sum(outside.stats.cache_hits.values()))
"""


def test_a_caller_is_compiled_again_when_its_callee_changes(tmp_path):
    def result_and_hits(number):
        (tmp_path / "foldin_callee.py").write_text(CALLEE.format(number))
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.check_output(command, text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert list(map(result_and_hits, [1, 1, 2])) == [["1", "0"], ["1", "1"], ["2", "0"]]
