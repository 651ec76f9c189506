#!/usr/bin/env bash
# Installs nearhull in new environments outside the checkout, and tries it there.
# Usage: check-install.sh [wheel] [sdist] [git] [oldest] [processors], after `make wheel`.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# A user has neither the project's environment nor its cmake and libclang.
PATH="$(tr : '\n' <<<"$PATH" | grep -vF "$root/.venv" | paste -sd:)"
unset VIRTUAL_ENV LIBCLANG_PATH PYTHONPATH

install() {
    rm -rf environment
    "${PYTHON:-python3}" -m venv environment
    environment/bin/python -m pip install --quiet "$@"
    awk '/^```python/ { on = 1; next } on && /^```/ { exit } on' "$root/README.md" >first_example.py
    environment/bin/python -W error first_example.py
}

for check in "$@"; do
    echo "== $check"
    case "$check" in
    wheel)
        install "$root"/dist/*.whl
        test -s environment/lib/python*/site-packages/nearhull-*.dist-info/licenses/licenses/THIRD-PARTY.txt
        ;;
    sdist)
        (cd "$root" && .venv/bin/maturin sdist --out "$scratch/sdist")
        install sdist/*.tar.gz
        ;;
    git)
        install "git+file://$root"
        ;;
    oldest)
        mapfile -t oldest < <(sed -nE '/^dependencies/,/^]/ s/.*"(.+)>=(.+)".*/\1==\2.*/p' "$root/pyproject.toml")
        # That scikit-learn's test helpers are older than pytest 9.
        install "$root"/dist/*.whl "${oldest[@]}" "pytest<9"
        (cd "$root" && NEARHULL_DATA='' "$scratch/environment/bin/python" -m pytest -q)
        ;;
    processors)
        # Kernels are chosen at run time, so an emulated older processor takes the other paths.
        install "$root"/dist/*.whl
        environment/bin/python "$root/tools/same_answers.py" native.npz
        for processor in Haswell Nehalem; do
            env -u OPENBLAS_CORETYPE qemu-x86_64 -cpu "$processor" environment/bin/python \
                "$root/tools/same_answers.py" "$processor.npz" native.npz
        done
        ;;
    *)
        echo "no such check: $check" >&2
        exit 2
        ;;
    esac
done
