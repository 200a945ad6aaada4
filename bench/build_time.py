"""CPU seconds of `pip install` for each source tree: `python bench/build_time.py OTHER_TREE .`.

Dependencies are left out, as they are wheels. The build tools' own installation is counted.
"""

import os
import subprocess
import sys
import tempfile


def seconds(tree):
    environment = os.environ | {"CCACHE_DISABLE": "1", "CMAKE_BUILD_PARALLEL_LEVEL": "1"}
    with tempfile.TemporaryDirectory() as target:
        before = os.times()
        install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", target, tree]
        subprocess.run([sys.executable, *install], env=environment, check=True)
        after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


if __name__ == "__main__":
    times = []
    for tree in sys.argv[1:]:
        times.append(seconds(tree))
        print(f"{tree:30} {times[-1]:6.1f} s, {times[-1] / times[0]:.2f} of the first", flush=True)
