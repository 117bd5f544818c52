"""Loads a range into a DataFrame, and prints how many events each story had in each minute.

python3 to_pandas.py CHRONICLE SINCE UNTIL
"""

import sys

import pandas

import tidemark


def load(chronicle: str, since: str, until: str) -> pandas.DataFrame:
    """Returns a row for each event, indexed by its time to the nanosecond. It raises if one may be missing."""
    events = tidemark.Client().replay(chronicle, since=since, until=until)
    frame = pandas.DataFrame(events, columns=tidemark.Event._fields)
    frame = frame.astype({"time_ns": "int64", "client": "uint64", "index": "uint32"})
    frame["text"] = [data.decode(errors="backslashreplace") for data in frame["data"]]
    return frame.set_index(pandas.to_datetime(frame.pop("time_ns"), unit="ns", utc=True).rename("time"))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    frame = load(*sys.argv[1:])
    print(frame.groupby([frame.index.floor("min"), "story"]).size().unstack(fill_value=0).to_string())
