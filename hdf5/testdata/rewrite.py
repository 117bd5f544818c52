"""Usage: rewrite.py SOURCE DIRECTORY VARIANT...

Has libhdf5 write SOURCE's rows again, as DIRECTORY/VARIANT.h5 for each variant.
"""

import sys

import h5py
import numpy as np

PATH = "story_chunks/data.vlen_bytes"
NAMES = ["storyId", "eventTime", "clientId", "eventIndex", "logRecord"]


def row_type(time="<u8", client="<u8", payload="u1", names=NAMES, offsets=(0, 8, 16, 24, 32), size=48):
    formats = ["<u8", time, client, "<u4", h5py.vlen_dtype(np.dtype(payload))]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


FILE_OPTIONS = {
    "defaults": {"libver": None},
    "v108": {"libver": ("v108", "v108")},
    "annotated": {"track_order": True},
}
DATASET_OPTIONS = {
    "rows40": {"dtype": row_type(client="<u4", offsets=(0, 8, 16, 20, 24), size=40)},
    "annotated": {"track_order": True, "track_times": True},
    "chunked": {"chunks": (4,)},
    "gzip": {"compression": "gzip"},
    "signed": {"dtype": row_type(time="<i8")},
    "big-endian": {"dtype": row_type(client=">u8")},
    "wide-payload": {"dtype": row_type(payload="<u2")},
    "renamed": {"dtype": row_type(names=["id"] + NAMES[1:])},
    "moved": {"dtype": row_type(offsets=(0, 8, 16, 28, 32))},
    "packed": {"dtype": row_type(offsets=(0, 8, 16, 24, 28), size=44)},
}


def write(f, variant, rows):
    path = "elsewhere" if variant == "no-group" else PATH
    shape = (len(rows), 1) if variant == "matrix" else (len(rows),)
    dataset = f.create_dataset(path, shape, **{"dtype": row_type(), **DATASET_OPTIONS.get(variant, {})})
    if variant == "rows40":
        rows = rows.copy()
        rows["clientId"] &= 0xFFFFFFFF
    if variant == "shuffled":
        for i in np.random.default_rng(1).permutation(len(rows)):
            dataset[i : i + 1] = rows[i : i + 1]
    elif variant in ("rows48", "rows40", "v108", "annotated"):
        dataset[:] = np.array(rows.tolist(), dataset.dtype)
    elif variant not in ("unwritten", "matrix"):
        dataset[0] = np.array((0, 0, 0, 0, np.ones(1, "u1")), dataset.dtype)

    if variant == "annotated":  # enough to overflow each header into a continuation
        f["story_chunks/other"] = np.arange(5)
        f["größe"] = h5py.SoftLink("/story_chunks/other")
        for obj in f, f["story_chunks"], dataset:
            for i in range(6):
                obj.attrs[f"note{i}"] = np.arange(50)
    if variant == "crowded":
        for i in range(20):
            f.create_group(f"group{i}")


source, directory, *variants = sys.argv[1:]
with h5py.File(source, "r") as f:
    rows = f[PATH][:]
for variant in variants:
    with h5py.File(f"{directory}/{variant}.h5", "w", **{"libver": "latest", **FILE_OPTIONS.get(variant, {})}) as f:
        write(f, variant, rows)
