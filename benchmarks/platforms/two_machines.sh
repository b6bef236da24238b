#!/usr/bin/env bash
# Runs a study on Dask across two network namespaces that cannot see the study's files, and compares it with a local
# one. It needs root and iproute2, and hpo-arena with its extra `cluster` on the PATH.
set -euo pipefail
scratch="$(mktemp -d)"
mkdir "$scratch/study"
cleanup() {
    for host in hpo-a hpo-b; do ip netns pids $host | xargs -r kill -9; ip netns delete $host; done
    rm -rf "$scratch"
}
trap cleanup EXIT

ip netns add hpo-a
ip netns add hpo-b
ip link add wire netns hpo-a type veth peer name wire netns hpo-b
ip -n hpo-a address add 192.0.2.1/24 dev wire
ip -n hpo-b address add 192.0.2.2/24 dev wire
for host in hpo-a hpo-b; do ip -n $host link set wire up; ip -n $host link set lo up; done

cd "$scratch"
ip netns exec hpo-a dask scheduler --host 192.0.2.1 --no-dashboard 2>scheduler.log &
# The worker's machine has an empty /tmp of its own, which hides the study, its code and its stand-in modules.
ip netns exec hpo-b unshare --mount sh -c "mount -t tmpfs none $(dirname "$scratch") && cd / &&
    exec dask worker tcp://192.0.2.1:8786 --host 192.0.2.2 --nthreads 2 --no-dashboard" 2>worker.log &
until grep -q "Register worker" scheduler.log; do sleep 0.5; done

cd study
echo 'def error(x): return abs(x - 0.3)' >neighbour.py
cat >tune.py <<'PYTHON'
import hpo, neighbour
space, max_steps = hpo.Space(x=hpo.Float(0, 1)), 9
def train(config, trial):
    for epoch in range(1, 10):
        print("epoch", epoch)
        (trial.folder / "model.txt").write_text(str(epoch))
        trial.report(neighbour.error(config["x"]) + 1 / epoch)
PYTHON
study="run tune.py:train --steps 80 --parallel 3 --quiet"
ip netns exec hpo-a hpo $study --cluster tcp://192.0.2.1:8786 --out remote >/dev/null
hpo $study --out local >/dev/null
diff <(cut -d, -f1-8,10- remote/trials.csv) <(cut -d, -f1-8,10- local/trials.csv)
diff -r remote/trials local/trials
echo "The $(($(wc -l <remote/trials.csv) - 1)) trials, their files and their logs are those of the local study."
