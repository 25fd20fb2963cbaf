#!/bin/bash
# Trains the configs of docs/physics.md with three seeds, and checks their median errors.
# It uses the environment that `make test-python` makes.
set -euo pipefail

python=$PWD/build/python/bin/python
export JACANA=$PWD/build/jacana
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# train CONFIG SEED [FLAG...]
train() {
  "$JACANA" train "configs/$1.yaml" --set "seed=$2" --out "$folder/$1$2" "${@:3}" >/dev/null
}

# score PROBLEM RUN
score() {
  local error
  error=$("$python" apps/examples/physics.py "$1" "$folder/$2")
  echo "$2: trained in $SECONDS s, with an error of $error"
  echo "$error" >>"$folder/$1.txt"
}

# check_median PROBLEM MOST
check_median() {
  sort -g "$folder/$1.txt" |
    awk -v most="$2" -v name="$1" 'NR == 2 {print name ": median", $1; exit !($1 ~ /^[0-9]/ && $1 + 0 <= most + 0)}'
}

for seed in 0 1 2; do
  SECONDS=0
  train spring $seed
  score spring spring$seed
  SECONDS=0
  train burgers $seed
  train burgers_lbfgs $seed --weights "$folder/burgers$seed/last.h5"
  score burgers burgers_lbfgs$seed
done
check_median spring 3.95e-2
check_median burgers 2e-3
