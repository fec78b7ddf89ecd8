"""Prints results as Markdown tables, and judges them against the targets."""

from collections.abc import Callable

from loaders import lineup
from loaders.lineup import Contest, Entry
from loaders.results import Result, finished
from timing import verdict

COLUMNS = [
    "Loader",
    "Images/s",
    "Range",
    "CPU, µs",
    "Memory, MB",
    "First batch, s",
    "Error",
    "Size",
]


def print_contest(contest: Contest, results: list[Result]) -> None:
    ranked = finished(results)
    _print_table(contest.title, [result for result in ranked if not result.entry.trade])
    _print_table("With opt-in trades", [result for result in ranked if result.entry.trade])
    for result in results:
        if result.failure:
            print(f"{result.entry.name} did not run: {result.failure}")
    if contest is lineup.TRAINING:
        _judge_training(ranked)
    if contest is lineup.DATALOADERS:
        _judge_data_loaders(ranked)
        _judge_fast_layout(ranked)
    if contest is lineup.DATALOADERS_VALIDATION:
        _judge(ranked, lineup.FAST, "the fastest DALI", _is_dali, 3)
    if contest is lineup.VALIDATION:
        _judge(ranked, lineup.PACK, "the fastest peer", _is_peer, 1)


def _print_table(title: str, results: list[Result]) -> None:
    if not results:
        return
    rows = [COLUMNS, ["---"] * len(COLUMNS), *map(_cells, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(f"\n{title}\n")
    for name, *figures in rows:
        cells = [name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def _cells(result: Result) -> list[str]:
    def cell(value: float | None, pattern: str, unit: float = 1) -> str:
        return "" if value is None else format(value / unit, pattern)

    return [
        result.entry.name,
        cell(result.rate, ",.0f"),
        f"{min(result.rates):,.0f}-{max(result.rates):,.0f}",
        cell(result.cpu_seconds_per_image, ",.0f", 1e-6),
        cell(result.peak_memory_bytes, ",.0f", 1e6),
        cell(result.seconds_to_first_batch, ".2f"),
        cell(result.pixel_error, ".2f"),
        cell(result.relative_size, ".2f"),
    ]


def _judge_data_loaders(ranked: list[Result]) -> None:
    for ours, target in [(lineup.PACK, 3.5), (lineup.RAW, 10)]:
        _judge(ranked, ours, "the fastest DataLoader", _is_data_loader, target)
        _judge(ranked, ours, "the fastest with stock packages", _is_stock_data_loader, target)


def _judge_fast_layout(ranked: list[Result]) -> None:
    _judge(ranked, lineup.FAST, "the fastest stock DataLoader", _is_stock_data_loader, 5.5)
    _judge(ranked, lineup.FAST, "Pillow-SIMD", _is(lineup.PILLOW_SIMD), 4.5)
    _judge(ranked, lineup.FAST, "the fastest DALI", _is_dali, 3.2)
    _judge(ranked, lineup.PACK, "the other layout", _is(lineup.INDEXED), 1)
    for result in filter(_is(lineup.FAST), ranked):
        print(f"{result.entry.name} is {result.relative_size:.3f} times the files (at most 1.35).")


def _judge_training(ranked: list[Result]) -> None:
    _judge_data_loaders(ranked)
    _judge(ranked, lineup.PACK, "the fastest peer of the same quality", _is_equal_peer, 1.3)
    _judge(ranked, lineup.PACK, "itself without Python", _is(lineup.PACK_IN_CPP), 0.95)


def _judge(
    ranked: list[Result], ours: Entry, role: str, fits: Callable[[Result], bool], target: float
) -> None:
    """Compares `ours` with the fastest that fits."""
    result, rival = next(filter(_is(ours), ranked), None), next(filter(fits, ranked), None)
    subject = f"{ours.name}, against {role}"
    if result and rival:
        verdict(f"{subject} ({rival.entry.name})", result.rate / rival.rate, target)
    else:
        print(f"{subject}: not measured.")


def _is(entry: Entry) -> Callable[[Result], bool]:
    return lambda result: result.entry == entry


def _is_data_loader(result: Result) -> bool:
    return result.entry.adapter == "dataloader"


def _is_dali(result: Result) -> bool:
    return result.entry.adapter == "dali"


def _is_stock_data_loader(result: Result) -> bool:
    return _is_data_loader(result) and result.entry.environment is None


def _is_peer(result: Result) -> bool:
    return result.entry.is_peer and not result.entry.trade


def _is_equal_peer(result: Result) -> bool:
    return _is_peer(result) and result.has_same_quality
