"""Draws the ratios in docs/performance.md as docs/images/speed.svg. Run it with the Python of tools/peers."""

import re

import matplotlib.pyplot as plt
from harness import ROOT

ROW = re.compile(r"^\| ([^|]+) \| ([^|]+) \| ([\d.]+)× \|", re.MULTILINE)
PEERS = re.compile(r"gigatoken$|PyTorch|F\.cross_entropy|transformers|OpenVINO")


def main() -> None:
    rows = [row for row in ROW.findall((ROOT / "docs/performance.md").read_text()) if PEERS.search(row[1])]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tessera", "font.size": 9})
    figure, axes = plt.subplots(figsize=(9, 0.22 * len(rows) + 0.9), layout="constrained")
    labels = [f"{work}  ({peer})" for work, peer, _ in rows]
    colors = ["#2563c4" if peer == "gigatoken" else "#e08a1e" for _, peer, _ in rows]
    axes.bar_label(
        axes.barh(labels, [float(ratio) for *_, ratio in rows], color=colors), fmt="%g×", padding=3
    )
    axes.axvline(1, color="#444", linewidth=0.8)
    axes.set(xlabel="times as fast as the peer in brackets", ylim=(len(rows) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/images/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
