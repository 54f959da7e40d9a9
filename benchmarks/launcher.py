"""Run the command in the arguments, and print its output, wall time and peak memory as JSON.

A child's ru_maxrss starts at its parent's peak, so commands are started from this tiny process, not from the harness.
"""

import json
import os
import subprocess
import sys
import time

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def main() -> int:
    start = time.perf_counter()
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "peak_bytes": usage.ru_maxrss * MAXRSS_BYTES, "output": output}))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main())
