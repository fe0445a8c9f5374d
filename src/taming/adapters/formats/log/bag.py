"""Reads one topic of a ROS 1 bag, a ROS 2 bag or an MCAP file as a table.

Each number in a message is a column. An array that the message labels with joints' names gives
columns such as `position[elbow]`, and any other gives `q[0]`, `q[1]` and so on.
"""

import dataclasses
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from taming.adapters.formats.log.table import Indices
from taming.errors import InputError, TooLargeError, import_extra, suggestion
from taming.support.arguments import Array

MAX_NUMBERS = 2**27
_JOINT_STATE = "sensor_msgs/msg/JointState"
_RECEIVED = "time [ns]"


def is_bag(path: Path) -> bool:
    return path.suffix in (".bag", ".db3", ".mcap") or (path / "metadata.yaml").is_file()


@dataclass
class BagTable:
    """A `Table` of messages. Those with the same columns are kept together, with their numbers."""

    source: str
    at: str
    header: list[str]
    blocks: list[tuple[dict[int, int], Indices, Array]] = field(repr=False)
    superseded: frozenset[int] = frozenset()
    row_word: str = "message"

    def numbers(self, places: Sequence[int]) -> tuple[Indices, Array]:
        count = sum(len(rows) for _, rows, _ in self.blocks)
        values = np.full((count, len(places)), np.nan)
        for own, rows, cells in self.blocks:
            for k, place in enumerate(places):
                if place in own:
                    values[rows, k] = cells[:, own[place]]
        return np.arange(1, count + 1), values


def read_bag(path: Path, topic: str | None, rename: Callable[[str], str]) -> BagTable:
    """Read `topic`, or else the bag's one topic of joint states."""
    reading = import_extra("rosbags.highlevel", "ros")
    types = import_extra("rosbags.typesys", "ros")
    if not path.exists():
        raise InputError(f"{path}: cannot be read: No such file or directory. Check the path.")
    standard = types.get_typestore(types.Stores.LATEST)  # Bags before Iron hold no definitions.
    try:
        with reading.AnyReader([path], default_typestore=standard) as bag:
            topic = _topic(path, bag.connections, topic)
            messages = bag.messages([c for c in bag.connections if c.topic == topic])
            decoded = ((time, bag.deserialize(raw, c.msgtype)) for c, time, raw in messages)
            return _table(f"{path}, topic {topic}", decoded, rename)
    except InputError:
        raise
    except Exception as error:  # A damaged file fails in whichever decoder meets the damage.
        raise InputError(
            f"{path}: cannot be read as a bag: {str(error).rstrip('.')}. If its recording was cut "
            "short, mend it with `rosbag reindex`, `ros2 bag reindex` or `mcap recover`."
        ) from error


def _topic(path: Path, connections: Sequence[Any], topic: str | None) -> str:
    topics = sorted({str(c.topic) for c in connections if c.msgcount})
    if topic is not None:
        for name in topics:
            if name.lstrip("/") == topic.lstrip("/"):
                return name
        raise InputError(f"{path}: has no message on {topic!r}. {suggestion(topic, topics)}")
    states = sorted({str(c.topic) for c in connections if c.msgcount and c.msgtype == _JOINT_STATE})
    if len(states) != 1:
        raise InputError(
            f"{path}: has {len(states)} topics of the type JointState. Name the topic to read "
            f"(--topic NAME). {suggestion('', states or topics)}"
        )
    return states[0]


def _table(
    source: str, messages: Iterator[tuple[int, Any]], rename: Callable[[str], str]
) -> BagTable:
    alike: dict[tuple[str, ...], tuple[array[int], array[float]]] = {}
    total = 0
    for row, (received, message) in enumerate(messages):
        names, values = [_RECEIVED], [float(received)]
        _flatten(message, "", (), names, values)
        rows, cells = alike.setdefault(tuple(names), (array("q"), array("d")))
        rows.append(row)
        cells.extend(values)
        if (total := total + len(values)) > MAX_NUMBERS:
            raise TooLargeError(f"{source}: holds over {MAX_NUMBERS:,} numbers. Cut the bag.")
    header = list(dict.fromkeys(name for names in alike for name in names))
    places = {name: place for place, name in enumerate(header)}
    blocks = [
        (
            {places[name]: k for k, name in enumerate(names)},
            np.asarray(rows),
            np.asarray(cells).reshape(len(rows), -1),
        )
        for names, (rows, cells) in alike.items()
    ]
    table = BagTable(source, source, [*map(rename, header)], blocks)
    stamps = [place for name, place in places.items() if name.startswith("header.stamp.")]
    if not np.nan_to_num(table.numbers(stamps)[1]).any():  # The publisher stamped nothing.
        table.superseded = frozenset(stamps)
    return table


def _flatten(
    message: Any, prefix: str, joints: Sequence[str], names: list[str], values: list[float]
) -> None:
    """Append the numbers of `message` to `values`, and their columns to `names`."""
    labels = getattr(message, "name", None) or getattr(message, "joint_names", None)
    joints = labels if isinstance(labels, list) else joints
    for key, value in vars(message).items():
        if isinstance(value, int | float):
            names.append(prefix + key)
            values.append(value)
        elif isinstance(value, np.ndarray):
            own = joints if len(joints) == len(value) else range(len(value))
            if (
                own is joints or not joints
            ):  # Values that cannot be matched to the names are unsafe.
                names += [f"{prefix}{key}[{label}]" for label in own]
                values += value.tolist()
        elif dataclasses.is_dataclass(value):
            _flatten(value, f"{prefix}{key}.", joints, names, values)
