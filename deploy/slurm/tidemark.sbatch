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
# TIDEMARK_START_SECS is how long the daemons may take to be ready, and
# TIDEMARK_STOP_SECS how long each stage of the stop may take, but for the keepers'.
# Settings come from DIR/tidemark.yaml if there is one, and from the environment.
#
#SBATCH --job-name=tidemark
# The warning must leave time for the keepers, and for four other stages.
#SBATCH --signal=B:USR1@240
set -euo pipefail

dir=$(realpath -m "${1:?name the directory of the cluster}")
shift
tidemark=${TIDEMARK:-tidemark}
base_port=${TIDEMARK_BASE_PORT:-7600}
start_secs=${TIDEMARK_START_SECS:-120}
stop_secs=${TIDEMARK_STOP_SECS:-15}
keeper_stop_secs=160 # which is above keeper.shutdown_confirm_timeout_secs
run=$dir/job-${SLURM_JOB_ID:?run this with sbatch}
# One task of an array has the whole array's id, by which squeue would list the other tasks' steps too.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}

nodes=()
declare -A host_of              # by node, since a node's name need not resolve
declare -A port_of              # by host; it is the next daemon's
declare -A address_of client_of # by daemon; its client is the srun that waits for it
workload=

# ask COMMAND... gives up on a controller that does not answer.
ask() { timeout "$stop_secs" "$@"; }

# gone PID... succeeds once all have ended, even if they are zombies that nobody has reaped.
gone() { [[ $(ps -o state= -p "$*") != *[!Z[:space:]]* ]]; }

# await_end DEADLINE PID... fails if any of the processes is still there at that value of SECONDS.
await_end() {
	until gone "${@:2}"; do
		((SECONDS < $1)) || return
		sleep 0.1
	done
}

find_nodes() {
	local listing node host
	listing=$(ask scontrol --oneliner show nodes "$SLURM_JOB_NODELIST")
	while read -r node host; do
		nodes+=("$node") host_of[$node]=$host
	done < <(sed -n 's/^NodeName=\([^ ]*\) .*\bNodeAddr=\([^ ]*\).*/\1 \2/p' <<<"$listing")
}

# start ROLE NUMBER [FLAG...] runs a daemon in a step that leaves the node's processors to the others.
start() {
	local role=$1 name=$1$2 node=${nodes[$2 % ${#nodes[@]}]}
	local host=${host_of[$node]}
	[[ $host == *:* ]] && host=[$host]
	local port=${port_of[$host]:-$base_port}
	local flags=(--data "$dir/$name" --listen "$host:$port" --tls "$run/tls" "${@:3}")
	[[ -f $dir/tidemark.yaml ]] && flags+=(--config "$dir/tidemark.yaml")
	[[ $role != visor ]] && flags+=(--join "${address_of[visor0]}")
	: >"$run/$name.log"
	srun --job-name="tidemark-$role" --overlap --nodes=1 --ntasks=1 --nodelist="$node" --cpu-bind=none --mpi=none --export=ALL \
		--unbuffered "$tidemark" "$role" "${flags[@]}" >>"$run/$name.log" 2>&1 </dev/null &
	address_of[$name]=$host:$port client_of[$name]=$! port_of[$host]=$((port + 10))
}

await_ready() {
	local name deadline=$((SECONDS + start_secs))
	for name in "${!client_of[@]}"; do
		until grep -q 'ready on' "$run/$name.log"; do
			if gone "${client_of[$name]}"; then
				echo "$name did not start: $(tail -n 5 "$run/$name.log")" >&2
				exit 1
			elif ((SECONDS >= deadline)); then
				echo "$name is not ready after $start_secs s (TIDEMARK_START_SECS): $(tail -n 5 "$run/$name.log")" >&2
				exit 1
			fi
			sleep 0.1
		done
	done
}

# publish tells the clients where the cluster is. The tasks of an srun use the gateway on their own node.
publish() {
	export TIDEMARK_SERVER=${address_of[visor0]} TIDEMARK_URL=https://${address_of[gateway0]} TIDEMARK_CA=$run/tls/ca.pem
	printf 'export TIDEMARK_SERVER=%q TIDEMARK_URL=%q TIDEMARK_CA=%q\n' "$TIDEMARK_SERVER" "$TIDEMARK_URL" "$TIDEMARK_CA" >"$run/env"
	ln -sf "$run/env" "$dir/env"
	{
		# shellcheck disable=SC2016 # the prolog expands it
		printf '#!/bin/bash\ncase $SLURMD_NODENAME in\n'
		for i in "${!nodes[@]}"; do
			printf '%q) echo %q ;;\n' "${nodes[i]}" "export TIDEMARK_URL=https://${address_of[gateway$i]}"
		done
		printf 'esac\n%s\n' "${SLURM_TASK_PROLOG:+exec ${SLURM_TASK_PROLOG@Q}}"
	} >"$run/prolog"
	chmod +x "$run/prolog"
	export SLURM_TASK_PROLOG=$run/prolog
}

# steps CONDITION prints the job's steps whose names meet a condition of awk's.
steps() {
	ask squeue --steps --jobs="$job" --noheader --format='%i %j' | awk '$1 ~ /\.[0-9]+$/ && $2 '"$1"' { print $1 }'
}

# terminate CONDITION gives those steps SIGTERM. An srun would pass on only SIGKILL.
terminate() { steps "$1" | ask xargs -r scancel --ctld --quiet --signal=TERM; }

# stop SECONDS ROLE... asks daemons to stop, and kills those that are late.
stop() {
	local deadline=$((SECONDS + $1)) roles name
	roles=$(IFS='|' && echo "(${*:2})")
	terminate "~ /^tidemark-$roles\$/"
	for name in "${!client_of[@]}"; do
		[[ $name =~ ^$roles ]] || continue
		if ! await_end $deadline "${client_of[$name]}"; then
			echo "$name has not stopped in $1 s, and is killed; see $run" >&2
			kill "${client_of[$name]}"
		else
			wait "${client_of[$name]}" || echo "$name ended with status $?; see $run" >&2
		fi
	done
}

# family PID prints a process and its descendants. It leaves out each srun, whose tasks are reached through their step.
family() {
	local child
	[[ $(ps -o comm= -p "$1") == srun ]] && return
	echo "$1"
	for child in $(pgrep -P "$1"); do family "$child"; done
}

# The workload's processes and tasks get SIGTERM, and a while to send their last events. A script ends before they do.
stop_workload() {
	[[ $workload ]] || return
	local deadline=$((SECONDS + stop_secs)) tasks='!~ /^tidemark-(visor|keeper|grapher|player|gateway)$/' processes=()
	gone "$workload" || mapfile -t processes < <(family "$workload")
	kill "${processes[@]}" 2>/dev/null
	terminate "$tasks"
	while [[ $(steps "$tasks") ]] && ((SECONDS < deadline)); do sleep 0.5; done
	await_end $deadline "$workload" "${processes[@]}" || kill -KILL "$workload" "${processes[@]}" 2>/dev/null
}

# Gateways need the keepers, keepers need a grapher to empty their logs, and all need the visor.
stop_all() {
	trap '' USR1 TERM
	stop_workload
	[[ $dir/env -ef $run/env ]] && rm "$dir/env"
	stop "$stop_secs" gateway
	stop "$keeper_stop_secs" keeper
	stop "$stop_secs" player grapher
	stop "$stop_secs" visor
}

(umask 077 && mkdir -p "$dir/archive")
rm -rf "$run" # of a job that was requeued
mkdir -m 700 "$run"
find_nodes
"$tidemark" cluster certs "$run/tls" "${host_of[@]}"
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
for i in "${!nodes[@]}"; do start gateway "$i"; done
await_ready
publish
echo "tidemark is ready on $TIDEMARK_SERVER, with HTTP on $TIDEMARK_URL"

# A shell takes signals only while it waits for something in the background.
(($#)) || set -- sleep infinity
"$@" &
workload=$!
wait "$workload"
