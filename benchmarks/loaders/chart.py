"""Draws a training contest as an SVG bar chart, in colours that suit light and dark pages."""

from html import escape

from loaders import lineup
from loaders.results import Result, finished

WIDTH, ROW_HEIGHT, BAR_HEIGHT, HEADING_HEIGHT, LEGEND_HEIGHT = 760, 24, 16, 58, 36
BARS_LEFT, BARS_WIDTH = 260, 440
INK, OURS, THEIRS = "#737c87", "#d9590f", "#8fa1b5"
OUR_ENTRIES = [lineup.PACK, lineup.LOOSE_FILES]


def draw(results: list[Result], workers: int) -> str:
    shown = [result for result in finished(results) if _is_shown(result.entry)]
    scale = BARS_WIDTH / max(max(result.rates) for result in shown)
    bottom = HEADING_HEIGHT + len(shown) * ROW_HEIGHT
    height = bottom + LEGEND_HEIGHT
    title = f"Images a second on {workers} CPU cores"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="14" fill="{INK}">',
        f"<title>{title}</title>",
        _text(BARS_LEFT, 20, title, 'font-size="17" font-weight="bold"'),
        _text(BARS_LEFT, 41, "JPEG photos: random resized crop to 224, flip, normalize"),
        *(_row(each, HEADING_HEIGHT + row * ROW_HEIGHT, scale) for row, each in enumerate(shown)),
        _legend(bottom + 10),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _is_shown(entry: lineup.Entry) -> bool:
    return not entry.trade if entry.is_peer else entry in OUR_ENTRIES


def _row(result: Result, top: float, scale: float) -> str:
    is_peer = result.entry.is_peer
    style = "" if is_peer else f'font-weight="bold" fill="{OURS}"'
    low, high = (BARS_LEFT + scale * pick(result.rates) for pick in (min, max))
    colour, baseline = THEIRS if is_peer else OURS, top + 13
    return (
        _text(BARS_LEFT - 10, baseline, result.entry.name, f'text-anchor="end" {style}')
        + _bar(BARS_LEFT, top, scale * result.rate, colour, result.has_same_quality)
        + _range(low, high, top)
        + _text(high + 7, baseline, f"{result.rate:,.0f}", style)
    )


def _legend(top: float) -> str:
    left, baseline = BARS_LEFT, top + 13
    return (
        _bar(left, top, 22, THEIRS, filled=True)
        + _text(left + 30, baseline, "Pillow's pixels")
        + _bar(left + 145, top, 22, THEIRS, filled=False)
        + _text(left + 175, baseline, "Other pixels")
        + _range(left + 280, left + 302, top)
        + _text(left + 310, baseline, "Range of the rounds")
    )


def _text(left: float, baseline: float, text: str, style: str = "") -> str:
    return f'<text x="{left:.0f}" y="{baseline:.0f}" {style}>{escape(text)}</text>'


def _bar(left: float, top: float, width: float, colour: str, filled: bool) -> str:
    return (
        f'<rect x="{left:.0f}" y="{top:.0f}" width="{width:.1f}" height="{BAR_HEIGHT}" rx="2" '
        f'fill="{colour if filled else "none"}" stroke="{colour}" stroke-width="1.5"/>'
    )


def _range(low: float, high: float, top: float) -> str:
    middle = top + BAR_HEIGHT / 2
    line = f"M{low:.1f} {middle - 4}v8m0 -4H{high:.1f}m0 -4v8"
    return f'<path d="{line}" fill="none" stroke="#5d6670" stroke-width="1.5"/>'
