"""Draws the table that `run` prints: `python chart.py docs/peers.svg < table.md`."""

import sys

import matplotlib.pyplot as plt

# Each case's title, and the items a second that make one of its units.
CASES = {
    "u8": ("JPEGs to crops, images/s", 1),
    "recipe": ("JPEGs through a full recipe, images/s", 1),
    "table": ("Parquet to tensors, million rows/s", 1e6),
    "tsv": ("TSV to tensors, million rows/s", 1e6),
    "text": ("Text to packed rows, million tokens/s", 1e6),
    "tokens": ("Token windows, million tokens/s", 1e6),
    "chats": ("Chats to tokens and masks, chats/s", 1),
    "flac": ("FLAC to log-mel, times real time", 1),
}
# A filled cache decodes nothing, and its bar would dwarf the others.
LEFT_OUT = {"feedrail, cached"}
LABELS = {
    "zephon-same-engine": "zephon, same engine",
    "vortex": "vortex, converted files",
    "gigatoken": "gigatoken (only encodes)",
}


def main(path: str) -> None:
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in sys.stdin if line.startswith("|")]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "peers", "font.size": 9})
    figure, grid = plt.subplots(4, 2, figsize=(9, 7.6), layout="constrained")
    for axes, (case, (title, unit)) in zip(grid.flat, CASES.items()):
        rates = {name.split(" (")[0]: float(rate.replace(",", "")) / unit for each, name, rate in rows if each == case}
        rates = {name: rate for name, rate in sorted(rates.items(), key=lambda pair: pair[1]) if name not in LEFT_OUT}
        colours = ["#d9622b" if name.startswith("feedrail") else "#9aa5b1" for name in rates]
        bars = axes.barh([LABELS.get(name, name) for name in rates], list(rates.values()), color=colours, height=0.65)
        axes.bar_label(bars, [f"{rate:,.0f}" if rate >= 20 else f"{rate:.2f}" for rate in rates.values()], padding=3)
        axes.set_title(title, loc="left", fontweight="bold", fontsize=9)
        axes.set(xticks=[], xlim=(0, 1.15 * max(rates.values())))
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Creator": None, "Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
