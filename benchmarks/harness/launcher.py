"""Run the command in ``sys.argv``, and print its wall time in seconds and its peak memory in bytes.

A child inherits the peak resident set size of its parent, so this small script is the parent, not the benchmark.
"""

import resource
import subprocess
import sys
import time

BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * BYTES_PER_RSS_UNIT)
    sys.exit(status)
