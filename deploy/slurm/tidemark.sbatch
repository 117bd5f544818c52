#!/bin/bash
# Runs a Tidemark cluster on a job's nodes, as the job's user:
#
#   sbatch --nodes=4 tidemark.sbatch DIR [COMMAND [ARGUMENT...]]
#
# DIR is on a file system that all nodes share. It holds everything, so a later
# job on other nodes goes on where this one ended. The cluster stops when COMMAND
# ends, or before the time limit. Other shells reach it after ". DIR/env".
#
# TIDEMARK names the program, and TIDEMARK_BASE_PORT the first of the ports.
# Settings come from DIR/tidemark.yaml if there is one, and from the environment.
#
#SBATCH --job-name=tidemark
# The warning must leave time for keeper.shutdown_confirm_timeout_secs.
#SBATCH --signal=B:USR1@240
set -euo pipefail

dir=$(realpath -m "${1:?name the directory of the cluster}")
shift
tidemark=${TIDEMARK:-tidemark}
port=${TIDEMARK_BASE_PORT:-7600}
mapfile -t nodes < <(scontrol show hostnames "${SLURM_JOB_NODELIST:?run this with sbatch}")
run=$dir/job-$SLURM_JOB_ID
export TIDEMARK_SERVER=${nodes[0]}:$port TIDEMARK_CA=$run/tls/ca.pem

declare -A node_of step_of # by daemon
workload=

# on NODE COMMAND... runs a step that leaves the node's processors to the others.
on() {
	srun --overlap --nodes=1 --ntasks=1 --cpu-bind=none --unbuffered --nodelist="$1" "${@:2}"
}

# start ROLE NUMBER [FLAG...] gives each daemon a port of its own, since some share a node.
start() {
	local role=$1 name=$1$2 node=${nodes[$2 % ${#nodes[@]}]}
	local flags=(--data "$dir/$name" --listen "$node:$port" --tls "$run/tls" "${@:3}")
	[[ -f $dir/tidemark.yaml ]] && flags+=(--config "$dir/tidemark.yaml")
	[[ $role != visor ]] && flags+=(--join "$TIDEMARK_SERVER")
	: >"$run/$name.log"
	# shellcheck disable=SC2016 # the step's own shell expands these
	on "$node" sh -c 'echo "pid $$"; exec "$@"' sh "$tidemark" "$role" "${flags[@]}" >>"$run/$name.log" 2>&1 </dev/null &
	node_of[$name]=$node step_of[$name]=$! port=$((port + 10))
}

await_ready() {
	for name in "${!step_of[@]}"; do
		until grep -q 'ready on' "$run/$name.log"; do
			if ! kill -0 "${step_of[$name]}" 2>/dev/null; then
				echo "$name did not start: $(tail -n 3 "$run/$name.log")" >&2
				exit 1
			fi
			sleep 0.2
		done
	done
}

# stop ROLE signals the daemons themselves, because an srun that gets SIGTERM kills its step.
stop() {
	local name steps=()
	for name in "${!step_of[@]}"; do
		if [[ $name == "$1"* ]] && kill -0 "${step_of[$name]}" 2>/dev/null; then
			# shellcheck disable=SC2016
			on "${node_of[$name]}" sh -c 'kill -TERM "$0"' "$(sed -n 's/^pid //p' "$run/$name.log")" && steps+=("${step_of[$name]}")
		fi
	done
	for step in "${steps[@]}"; do
		wait "$step" || echo "a $1 ended with status $?; see $run" >&2
	done
}

# Keepers need a grapher to empty their logs, and all need the visor.
stop_all() {
	trap '' USR1 TERM
	[[ $workload ]] && kill "$workload" 2>/dev/null
	for role in keeper player grapher visor; do stop $role; done
}

(umask 077 && mkdir -p "$dir/archive")
rm -rf "$run" # of a job that was requeued
mkdir -m 700 "$run"
"$tidemark" cluster certs "$run/tls" "${nodes[@]}"
trap 'set +e; stop_all' EXIT
trap 'exit 143' USR1 TERM

# One visor, since a catalog of three cannot move to other nodes all at once.
start visor 0
await_ready
for ((i = 0; i < 2 && i < ${#nodes[@]}; i++)); do
	start grapher $i --set "grapher.hdf5_archive_dir=$dir/archive"
	start player $i --set "player.story_files_dir=$dir/archive"
done
# Two copies need two keepers, and replays need each one that an earlier job had.
for ((i = 0; ; i++)); do
	((i < 2 || i < ${#nodes[@]})) || [[ -d $dir/keeper$i ]] || break
	start keeper $i
done
await_ready
printf 'export TIDEMARK_SERVER=%q TIDEMARK_CA=%q\n' "$TIDEMARK_SERVER" "$TIDEMARK_CA" >"$dir/env"
echo "tidemark is ready on $TIDEMARK_SERVER"

# A shell takes signals only while it waits for something in the background.
(($#)) || set -- sleep infinity
"$@" &
workload=$!
wait "$workload"
