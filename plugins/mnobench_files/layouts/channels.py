"""The names of the channels of alpha, u and y: those that a card gives, or else the file's."""

from mnobench import InputError
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import View

_NAMELESS = ("data", "tensor", "*", "", "alpha_by_file")
_MOST = 256  # channels; more are a function without coordinates


def channel_names(pool: Pool, role: str) -> tuple[str, ...]:
    shard, space = pool.shards[0], pool.spaces[role]
    views = shard.views[role]
    names = [name for view in views for name in view.field.names or _in_file(view)]
    if any(view.field.names for view in views):
        if not len(names) == len(set(names)) == space.channels:
            raise InputError(
                f"{role}.names: expected {space.channels:,} different names in all, one for each "
                f"channel; got {', '.join(names)}"
            )
        return tuple(names)
    named = len(set(names)) == len(names) == space.channels <= _MOST
    return tuple(names) if named and not shard.layout.anonymous else space.labels


def _in_file(view: View) -> list[str]:
    title, count = view.field.title, view.count("channel")
    if view.axes.count("channel") == 1 and len(view.array.channels) == view.full("channel"):
        return [view.array.channels[i] for i in view.pick("channel")]
    if title in _NAMELESS:
        return []
    numbers = view.pick("channel") if view.axes.count("channel") == 1 else range(count)
    return [title] if count == view.full("channel") == 1 else [f"{title}:{i}" for i in numbers]
