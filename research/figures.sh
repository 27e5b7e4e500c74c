#!/bin/sh
# Writes the shipped model's figures, digital sets first. The Model page shows them in the order of their names.
# Usage: research/figures.sh DATA, where DATA holds the four dataset folders.
set -eu
data=$1
out=$(dirname "$0")/../ml/bundle/figures

mammolens evaluate "$data/inbreast" --json --faithfulness 10 \
    --peer "$data/inbreast/faster-rcnn-marks.csv" --peer-name "Faster R-CNN of Ribli and others" \
    --note "Digital exams from one unit in a breast clinic, most of them cancer-free. Their val split set the \
threshold, the bands and the ranks, and the design of the scan was tried on the whole set, so these figures may \
flatter the model. The Faster R-CNN's published marks include those for calcifications." >"$out/1-inbreast.json"
mammolens evaluate "$data/cdd-cesm" --json --by-mask \
    --note "Digital images of 512 pixels, all with a cancer. A hit must lie inside the mask." >"$out/2-cdd-cesm.json"
mammolens evaluate "$data/cbis-ddsm" --json \
    --note "Scanned films like the training data. Each holds a mass, so even a cancer-free one has something to mark." \
    >"$out/3-cbis-ddsm.json"
mammolens evaluate "$data/mias" --json \
    --note "Scanned films, mostly normal, with one view of each breast." >"$out/4-mias.json"
