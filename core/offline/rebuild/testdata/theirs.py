"""Usage: theirs.py DIRECTORY TIMES...

Writes a file as ChronoLog does for each list of times, such as 1,2, under that name.
"""

import sys
from pathlib import Path

import h5py
import numpy as np

ROW = np.dtype({
    "names": ["storyId", "eventTime", "clientId", "eventIndex", "logRecord"],
    "formats": ["<u8", "<u8", "<u8", "<u4", h5py.vlen_dtype(np.dtype("u1"))],
    "offsets": [0, 8, 16, 24, 32],
    "itemsize": 48,
})


def write(path: Path, times: list[int]) -> None:
    rows = np.array([(0, time, 7, 0, np.frombuffer(b"theirs", "u1")) for time in times], ROW)
    with h5py.File(path, "w", libver="latest") as f:
        f.create_dataset("story_chunks/data.vlen_bytes", data=rows)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        write(Path(sys.argv[1], name), [int(time) for time in name.split(",")])
